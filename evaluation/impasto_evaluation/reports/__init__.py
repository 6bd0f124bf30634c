"""The pages, tables and sheets that show the measures."""
