"""The inbox, which a stack and `sayso dev` both serve under `/inbox`.

`routes` leads a `Visit` to its page. `access` says which calls the visitor may see.
"""
