"""What those who act on the cluster may ask of leader election."""


class Leadership:
    """The answers of a controller that runs without election. Both are cheap, and never wait."""

    def is_held(self) -> bool:
        """Whether no other replica can have taken the lease yet. Ask just before each create."""
        return True

    def former_leader_may_act(self) -> bool:
        """Whether we took an expired lease from a replica that may only be paused.

        Until it is gone or has stood down it may still create a pod, so finished pods must keep
        their names taken.
        """
        return False
