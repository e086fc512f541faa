"""From recordings of sound or vibration to a table of spectra, one row to a window."""

# The columns before the levels.
FILE = "file"
TIME = "time"
SENSOR = "sensor"
