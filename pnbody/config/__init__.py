"""What a user sets: options, run files and scenarios; and the defaults for what they leave out."""
