"""Requests and answers, whatever their route."""
