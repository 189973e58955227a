"""The one reader of delimited text: model files, tables of values, and logs."""
