import shutil

# Without a graphics card, WebGL is drawn in software.
_FLAGS = [
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--disable-component-update",
]


def chromium_path():
    return next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )


def launch(playwright):
    return playwright.chromium.launch(executable_path=chromium_path(), args=_FLAGS)
