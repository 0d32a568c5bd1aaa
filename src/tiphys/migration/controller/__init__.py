"""The controller's part in a switch: standing by for Argo, and handing back to it."""
