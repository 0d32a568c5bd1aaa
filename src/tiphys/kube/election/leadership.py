"""What those who act on the cluster may ask of leader election."""

# A write that got no answer may still land until the API server's own timeout has passed.
LATE_WRITE_SECONDS = 70


class Leadership:
    """The answers of a controller that runs without election. All are cheap, and never wait."""

    def is_held(self) -> bool:
        """Whether no other replica can have taken the lease yet. Ask just before each create."""
        return True

    def former_leader_may_act(self) -> bool:
        """Whether an earlier leader may only be paused, or a write of its may be on its way.

        It may still create a pod, so finished pods must keep their names taken.
        """
        return False

    def note_unanswered_create(self) -> None:
        """The pod may yet appear, which a leader that follows us soon must be told."""
