"""Trial tables and the stimulus space: types, validation, reading."""
