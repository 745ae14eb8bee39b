"""The memory that work uses: finding it, copying it and putting it back."""
