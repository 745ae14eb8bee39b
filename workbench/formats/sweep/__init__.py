"""Our own sweep file, whole or as a journal that `wb.tune` appends to."""
