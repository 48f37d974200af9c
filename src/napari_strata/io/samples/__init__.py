"""Which of a folder's files belong together. Every format is resolved here, by the same rules.

`listing` gathers the files, `names` says which sample a file's path speaks of, `grouping` deals the files out to
samples, and `search` finds the one `Sample` that the user means.
"""
