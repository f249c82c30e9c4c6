"""``report``: answers in sentences, each with a figure and a table, in a folder and a page."""
