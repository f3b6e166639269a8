"""From bytes to cells: streams, lines, syntaxes, numbers and times. It knows no sensor."""
