"""The app's pages, a blueprint for each part of it."""
