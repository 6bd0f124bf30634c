"""Building small labelled datasets, and reading their labels back."""

from makers import build_dataset, write_csv, write_pictures


def build_labelled(files, rows, **settings):
    """Build a dataset from pictures with these names in the folder `images`, and a table with these rows."""
    write_pictures("images", files)
    return build_dataset(metadata=write_csv("m.csv", rows), **settings)


def column(dataset, name):
    """Return a column of a dataset's items, by id."""
    return dict(zip(dataset.items["id"].to_pylist(), dataset.items[name].to_pylist(), strict=True))
