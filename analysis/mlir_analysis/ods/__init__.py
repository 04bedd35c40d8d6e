"""Dialects imported from their ODS definitions: reading, checking and describing their ops."""
