"""The review page. Looking changes nothing: only a pressed button decides.

`call.Review` shows one call to one person and takes their decision, however they were identified.
`route` serves it to whoever holds a signed link.
"""
