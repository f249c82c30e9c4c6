"""Format 2: what a saved file describes, as Pydantic models.

Every field name and every literal here is in users' files, so none may ever change. The format
grows by new members of a union or a ``Literal``, and by new fields that have a default. A field
at its default is not written, so an earlier release opens any file that uses nothing new.
"""
