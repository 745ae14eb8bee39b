"""Times work on a GPU, and watches the conditions under which it ran."""
