"""What one client may cost the server. docs/reference/api.md lists these."""

MIB = 2**20

BODY_BYTES = 16 * MIB  # Ten times what Kubernetes stores in one object.
EVENT_BYTES = 2 * MIB  # As in Argo. A webhook is read before its sender is known.
UPLOAD_BYTES = 1024 * MIB
HEADER_BYTES = 32 * 1024  # A cookie or a token with many groups in it.
# For a connection's first bytes, a whole body, each part of an upload, and each write to a client.
CLIENT_TIMEOUT_SECONDS = 60
IDLE_SECONDS = 75  # Between requests on one connection. Load balancers give up after 60.
FINISHED_BYTES = 32 * MIB  # Of finished workflows that are kept whole, and compressed, for lists.
HISTORY_BYTES = 64 * MIB  # Of runs that are kept as columns, for histories and reports.
HISTORY_RUNS = 10_000  # In one history or report.
INBOX_BYTES = 32 * MIB  # Of what is kept about unfinished workflows, for the inbox.
WHOLE_AT_ONCE = 10  # Workflows with their nodes that one list holds.
STREAMS = 2000  # Watches and logs that are open at once.
HTTP2_STREAMS = 250  # Requests under way on one connection, as in Argo.
GRPC_LIST_BYTES = 100 * MIB  # Argo's client takes no more, unless it is told to.
HEARTBEAT_SECONDS = 15  # Proxies end a silent stream after 30 to 60 seconds.
