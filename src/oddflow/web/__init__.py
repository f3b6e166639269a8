"""The local web app: a face for the watch and the store."""
