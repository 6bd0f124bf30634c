"""From tables and subfolders to each picture's labels.

`plan` decides what will be read, before any picture is decoded: which column of each table names the pictures (`keys`)
and which columns are fields (`columns`). `gather` then carries the plan out, by matching rows to pictures (`index`,
`join`) and parsing their `cells`. `vocabulary` turns the labels into the values of a field.
"""
