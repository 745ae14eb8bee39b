"""Tables, figures and static HTML."""
