"""The browsers that are installed on the machine, driven by Playwright."""

import shutil

PROGRAMS = {
    # The headless shell is Chromium without its toolbars, which it would load for each new page.
    "chromium": ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"],
    "firefox": ["firefox-esr", "firefox"],
}
_OPTIONS = {
    "chromium": {
        "args": [
            # Without a graphics card, WebGL is drawn in software.
            "--enable-unsafe-swiftshader",
            "--disable-background-networking",
            "--disable-component-update",
        ]
    },
    # This channel speaks WebDriver BiDi, and so needs no patched build of Firefox.
    "firefox": {"channel": "moz-firefox"},
}


def path_of(name):
    return next(filter(None, map(shutil.which, PROGRAMS[name])), None)


def launch(playwright, name, **options):
    return playwright[name].launch(executable_path=path_of(name), **_OPTIONS[name], **options)
