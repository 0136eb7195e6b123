"""Results become figures and HTML. Nothing is estimated here."""
