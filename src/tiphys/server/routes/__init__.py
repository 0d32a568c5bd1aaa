"""The routes of the API, a module for each of Argo's services."""
