"""Telling a conversation's topics apart."""
