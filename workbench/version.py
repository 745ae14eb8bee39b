"""The package's version, which builds and saved sweeps read from here."""

VERSION = "0.1.0"
