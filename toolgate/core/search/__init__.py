"""Finding tools by a query."""
