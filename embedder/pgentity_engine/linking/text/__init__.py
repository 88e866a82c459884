"""Words, labelled documents and the user's tables. Nothing here knows of a catalogue."""
