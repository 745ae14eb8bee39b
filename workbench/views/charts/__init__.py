"""The data of each plot, and its two renderers: `svg` for panels and `figure` for matplotlib."""
