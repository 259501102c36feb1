"""Create the schema"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "actions",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_actions")),
    )
    op.create_table(
        "addresses",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("address_key", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("is_primary", sa.Boolean(), nullable=False),
        sa.Column("verified", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("user_id", "channel", "address_key", name=op.f("pk_addresses")),
    )
    op.create_index(
        op.f("ix_addresses_address_key_channel"),
        "addresses",
        ["address_key", "channel"],
        unique=False,
    )
    op.create_table(
        "anomalies",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_anomalies")),
        sa.UniqueConstraint(
            "task_id", "kind", "position", name=op.f("uq_anomalies_task_id_kind_position")
        ),
    )
    op.create_index(
        op.f("ix_anomalies_created_at_id"), "anomalies", ["created_at", "id"], unique=False
    )
    op.create_table(
        "attempts",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("delivery_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.Column("lease_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("fault", sa.Text(), nullable=True),
        sa.Column("provider_id", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("retry_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_attempts")),
        sa.UniqueConstraint("delivery_id", "number", name=op.f("uq_attempts_delivery_id_number")),
    )
    op.create_index(
        op.f("ix_attempts_provider_id_provider"),
        "attempts",
        ["provider_id", "provider"],
        unique=False,
        sqlite_where=sa.text('"provider_id" IS NOT NULL'),
        postgresql_where=sa.text('"provider_id" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_attempts_provider_started_at"),
        "attempts",
        ["provider", "started_at"],
        unique=False,
    )
    op.create_table(
        "audiences",
        sa.Column("broadcast_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("member", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("broadcast_id", "position", name=op.f("pk_audiences")),
        sa.UniqueConstraint(
            "broadcast_id", "fingerprint", name=op.f("uq_audiences_broadcast_id_fingerprint")
        ),
    )
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("timestamp", sa.DateTime(timezone=True), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("detail", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_audit")),
    )
    op.create_index(op.f("ix_audit_actor_id"), "audit", ["actor", "id"], unique=False)
    op.create_table(
        "broadcasts",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("retry_of", sa.Text(), nullable=True),
        sa.Column("total", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("duplicates", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("not_before", sa.DateTime(timezone=True), nullable=False),
        sa.Column("next_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("waiting_reason", sa.Text(), nullable=True),
        sa.Column("waiting_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("awaits", sa.Text(), nullable=True),
        sa.Column("done_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("approvals", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("tally", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("script", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_broadcasts")),
    )
    op.create_index(op.f("ix_broadcasts_agent_id"), "broadcasts", ["agent", "id"], unique=False)
    op.create_index(
        op.f("ix_broadcasts_due_at"),
        "broadcasts",
        ["due_at"],
        unique=False,
        sqlite_where=sa.text('"due_at" IS NOT NULL'),
        postgresql_where=sa.text('"due_at" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_broadcasts_retry_of"),
        "broadcasts",
        ["retry_of"],
        unique=False,
        sqlite_where=sa.text('"retry_of" IS NOT NULL'),
        postgresql_where=sa.text('"retry_of" IS NOT NULL'),
    )
    op.create_table(
        "chores",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("line", sa.Text(), nullable=False),
        sa.Column("payload", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("tries", sa.Integer(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_chores")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_chores_due_at"), "chores", ["due_at"], unique=False)
    op.create_index(op.f("ix_chores_line_id"), "chores", ["line", "id"], unique=False)
    op.create_table(
        "controls",
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("scope", "name", "kind", name=op.f("pk_controls")),
    )
    op.create_table(
        "counters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", "source", "outcome", name=op.f("pk_counters")),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("address_source", sa.Text(), nullable=False),
        sa.Column("bearer", sa.Boolean(), nullable=False),
        sa.Column("locale", sa.Text(), nullable=False),
        sa.Column("variant", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("pending", sa.Boolean(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=True),
        sa.Column("hold_reason", sa.Text(), nullable=True),
        sa.Column("hold_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("slot_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("counted_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("repeat_by", sa.DateTime(timezone=True), nullable=True),
        sa.Column("doubt_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("resent_after", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("sent_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("delivered_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("opened_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("interacted_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("failed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("bounced_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("opted_out_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("content", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("shown", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deliveries")),
        sa.UniqueConstraint("message_id", "number", name=op.f("uq_deliveries_message_id_number")),
    )
    op.create_index(
        op.f("ix_deliveries_address_created_at"),
        "deliveries",
        ["address", "created_at"],
        unique=False,
    )
    op.create_index(
        op.f("ix_deliveries_channel_created_at"),
        "deliveries",
        ["channel", "created_at"],
        unique=False,
    )
    op.create_index(
        op.f("ix_deliveries_person_counted_at"),
        "deliveries",
        ["person", "counted_at"],
        unique=False,
        sqlite_where=sa.text('"counted_at" IS NOT NULL'),
        postgresql_where=sa.text('"counted_at" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_deliveries_person_created_at"),
        "deliveries",
        ["person", "created_at"],
        unique=False,
    )
    op.create_index(
        op.f("ix_deliveries_person_hold_reason"),
        "deliveries",
        ["person", "hold_reason"],
        unique=False,
        sqlite_where=sa.text('"hold_reason" IS NOT NULL'),
        postgresql_where=sa.text('"hold_reason" IS NOT NULL'),
    )
    op.create_table(
        "delivery_tallies",
        sa.Column("grain", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("template", sa.Text(), nullable=False),
        sa.Column("variant", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("deliveries", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("sent", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("delivered", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("interacted", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("failed", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("complained", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("timed", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_50ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_100ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_250ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_500ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_1000ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_2500ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_5000ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_10000ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_30000ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_60000ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_300000ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_900000ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_3600000ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("within_21600000ms", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("delay_sum", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint(
            "grain",
            "start",
            "agent",
            "template",
            "variant",
            "channel",
            "provider",
            name=op.f("pk_delivery_tallies"),
        ),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("timestamp", sa.DateTime(timezone=True), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=True),
        sa.Column("message_id", sa.Text(), nullable=True),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("data", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_events")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_events_agent_id"),
        "events",
        ["agent", "id"],
        unique=False,
        sqlite_where=sa.text('"agent" IS NOT NULL'),
        postgresql_where=sa.text('"agent" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_events_message_id_id"),
        "events",
        ["message_id", "id"],
        unique=False,
        sqlite_where=sa.text('"message_id" IS NOT NULL'),
        postgresql_where=sa.text('"message_id" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_events_user_id_id"),
        "events",
        ["user_id", "id"],
        unique=False,
        sqlite_where=sa.text('"user_id" IS NOT NULL'),
        postgresql_where=sa.text('"user_id" IS NOT NULL'),
    )
    op.create_table(
        "files",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner_id", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_files")),
    )
    op.create_index(op.f("ix_files_owner_id"), "files", ["owner_id"], unique=False)
    op.create_table(
        "guesses",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("client", sa.Text(), nullable=False),
        sa.Column("made_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_guesses")),
    )
    op.create_table(
        "handlings",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("anomaly_id", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_handlings")),
    )
    op.create_index(op.f("ix_handlings_anomaly_id"), "handlings", ["anomaly_id"], unique=False)
    op.create_table(
        "idempotency_keys",
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("made_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("agent", "key", name=op.f("pk_idempotency_keys")),
    )
    op.create_index(
        op.f("ix_idempotency_keys_made_id"), "idempotency_keys", ["made_id"], unique=False
    )
    op.create_table(
        "inbound",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("native_id", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("sender_name", sa.Text(), nullable=True),
        sa.Column("sender_verified", sa.Boolean(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("session_id", sa.Text(), nullable=True),
        sa.Column("conversation", sa.Text(), nullable=True),
        sa.Column("group", sa.Text(), nullable=True),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("attachments", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("timestamp", sa.DateTime(timezone=True), nullable=False),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("trace_id", sa.Text(), nullable=False),
        sa.Column("extension", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("automatic", sa.Boolean(), nullable=False),
        sa.Column("via", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("quoted_delivery_id", sa.Text(), nullable=True),
        sa.Column("quoted_provider_id", sa.Text(), nullable=True),
        sa.Column("in_reply_to", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("candidates", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=True),
        sa.Column("action", sa.Text(), nullable=True),
        sa.Column("agent", sa.Text(), nullable=True),
        sa.Column("approval_id", sa.Text(), nullable=True),
        sa.Column("tries", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("queued_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("available_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("lease", sa.Text(), nullable=True),
        sa.Column("lease_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("streamed", sa.Text(), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("reply_id", sa.Text(), nullable=True),
        sa.Column("done_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_inbound")),
        sa.UniqueConstraint("fingerprint", name=op.f("uq_inbound_fingerprint")),
        sa.UniqueConstraint("message_id", name=op.f("uq_inbound_message_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_inbound_due_at"),
        "inbound",
        ["due_at"],
        unique=False,
        sqlite_where=sa.text('"due_at" IS NOT NULL'),
        postgresql_where=sa.text('"due_at" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_inbound_session_id_number"),
        "inbound",
        ["session_id", "number"],
        unique=False,
        sqlite_where=sa.text('"session_id" IS NOT NULL'),
        postgresql_where=sa.text('"session_id" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_inbound_session_id_state_number"),
        "inbound",
        ["session_id", "state", "number"],
        unique=False,
        sqlite_where=sa.text('"session_id" IS NOT NULL'),
        postgresql_where=sa.text('"session_id" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_inbound_state_action_number"),
        "inbound",
        ["state", "action", "number"],
        unique=False,
    )
    op.create_index(op.f("ix_inbound_trace_id"), "inbound", ["trace_id"], unique=False)
    op.create_index(
        op.f("ix_inbound_user_id_number"),
        "inbound",
        ["user_id", "number"],
        unique=False,
        sqlite_where=sa.text('"user_id" IS NOT NULL'),
        postgresql_where=sa.text('"user_id" IS NOT NULL'),
    )
    op.create_table(
        "keys",
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("scopes", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("key_id", name=op.f("pk_keys")),
        sa.UniqueConstraint("digest", name=op.f("uq_keys_digest")),
    )
    op.create_table(
        "leases",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_leases")),
    )
    op.create_table(
        "link_codes",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=True),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_link_codes")),
    )
    op.create_table(
        "memory",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_memory")),
    )
    op.create_table(
        "messages",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("trace_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("priority", sa.Text(), nullable=False),
        sa.Column("category", sa.Text(), nullable=True),
        sa.Column("template_id", sa.Text(), nullable=True),
        sa.Column("template_revision", sa.Integer(), autoincrement=False, nullable=True),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("session_id", sa.Text(), nullable=True),
        sa.Column("replay_of", sa.Text(), nullable=True),
        sa.Column("broadcast_id", sa.Text(), nullable=True),
        sa.Column("carrier_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("not_before", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("revision", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=True),
        sa.Column("waiting_reason", sa.Text(), nullable=True),
        sa.Column("waiting_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("done_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("dead_letter", sa.Text(), nullable=True),
        sa.Column("pruned_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("plan", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("progress", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("request", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_messages")),
    )
    op.create_index(
        op.f("ix_messages_agent_created_at"), "messages", ["agent", "created_at"], unique=False
    )
    op.create_index(
        op.f("ix_messages_broadcast_id_result_status_cause"),
        "messages",
        ["broadcast_id", "result", "status", "cause"],
        unique=False,
        sqlite_where=sa.text('"broadcast_id" IS NOT NULL'),
        postgresql_where=sa.text('"broadcast_id" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_messages_carrier_id"),
        "messages",
        ["carrier_id"],
        unique=False,
        sqlite_where=sa.text('"carrier_id" IS NOT NULL'),
        postgresql_where=sa.text('"carrier_id" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_messages_created_at_id"), "messages", ["created_at", "id"], unique=False
    )
    op.create_index(
        op.f("ix_messages_dead_letter_cause_created_at"),
        "messages",
        ["dead_letter", "cause", "created_at"],
        unique=False,
        sqlite_where=sa.text('"dead_letter" IS NOT NULL'),
        postgresql_where=sa.text('"dead_letter" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_messages_dead_letter_created_at"),
        "messages",
        ["dead_letter", "created_at"],
        unique=False,
        sqlite_where=sa.text('"dead_letter" IS NOT NULL'),
        postgresql_where=sa.text('"dead_letter" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_messages_done_at"),
        "messages",
        ["done_at"],
        unique=False,
        sqlite_where=sa.text("done_at IS NOT NULL AND pruned_at IS NULL"),
        postgresql_where=sa.text("done_at IS NOT NULL AND pruned_at IS NULL"),
    )
    op.create_index(
        op.f("ix_messages_due_at"),
        "messages",
        ["due_at"],
        unique=False,
        sqlite_where=sa.text('"due_at" IS NOT NULL'),
        postgresql_where=sa.text('"due_at" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_messages_key_agent"),
        "messages",
        ["key", "agent"],
        unique=False,
        sqlite_where=sa.text('"key" IS NOT NULL'),
        postgresql_where=sa.text('"key" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_messages_replay_of"),
        "messages",
        ["replay_of"],
        unique=True,
        sqlite_where=sa.text('"replay_of" IS NOT NULL'),
        postgresql_where=sa.text('"replay_of" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_messages_session_id"),
        "messages",
        ["session_id"],
        unique=False,
        sqlite_where=sa.text('"session_id" IS NOT NULL'),
        postgresql_where=sa.text('"session_id" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_messages_status_created_at"), "messages", ["status", "created_at"], unique=False
    )
    op.create_index(
        op.f("ix_messages_template_id_created_at"),
        "messages",
        ["template_id", "created_at"],
        unique=False,
        sqlite_where=sa.text('"template_id" IS NOT NULL'),
        postgresql_where=sa.text('"template_id" IS NOT NULL'),
    )
    op.create_index(op.f("ix_messages_trace_id"), "messages", ["trace_id"], unique=False)
    op.create_index(
        op.f("ix_messages_user_id_created_at"),
        "messages",
        ["user_id", "created_at"],
        unique=False,
        sqlite_where=sa.text('"user_id" IS NOT NULL'),
        postgresql_where=sa.text('"user_id" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_messages_waiting_reason"),
        "messages",
        ["waiting_reason"],
        unique=False,
        sqlite_where=sa.text('"waiting_reason" IS NOT NULL'),
        postgresql_where=sa.text('"waiting_reason" IS NOT NULL'),
    )
    op.create_table(
        "meters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("refilled_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("booked_until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("used_today", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("used_this_month", sa.Integer(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_meters")),
    )
    op.create_table(
        "operators",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_operators")),
    )
    op.create_table(
        "prerequisites",
        sa.Column("prerequisite_id", sa.Text(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("prerequisite_id", "message_id", name=op.f("pk_prerequisites")),
    )
    op.create_table(
        "reach_tallies",
        sa.Column("grain", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("accepted", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("sent", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("delivered", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("interacted", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("dead_letters", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("achieved", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("unconfirmed", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("expired", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("canceled", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("failed", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("unknown", sa.Integer(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("grain", "start", "agent", name=op.f("pk_reach_tallies")),
    )
    op.create_table(
        "receipts",
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("delivery_id", sa.Text(), nullable=True),
        sa.Column("event_type", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("happened_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("message_id", "identity", name=op.f("pk_receipts")),
    )
    op.create_table(
        "refusals",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("timestamp", sa.DateTime(timezone=True), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("route", sa.Text(), nullable=False),
        sa.Column("status", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("code", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("trace_id", sa.Text(), nullable=True),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("address", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_refusals")),
    )
    op.create_index(
        op.f("ix_refusals_address"),
        "refusals",
        ["address"],
        unique=False,
        sqlite_where=sa.text('"address" IS NOT NULL'),
        postgresql_where=sa.text('"address" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_refusals_trace_id"),
        "refusals",
        ["trace_id"],
        unique=False,
        sqlite_where=sa.text('"trace_id" IS NOT NULL'),
        postgresql_where=sa.text('"trace_id" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_refusals_user_id"),
        "refusals",
        ["user_id"],
        unique=False,
        sqlite_where=sa.text('"user_id" IS NOT NULL'),
        postgresql_where=sa.text('"user_id" IS NOT NULL'),
    )
    op.create_table(
        "rules",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_rules")),
    )
    op.create_table(
        "sessions",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("party", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("group", sa.Text(), nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_active_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("session_id", name=op.f("pk_sessions")),
    )
    op.create_index(
        op.f("ix_sessions_last_active_at"), "sessions", ["last_active_at"], unique=False
    )
    op.create_index(
        op.f("ix_sessions_party_last_active_at"),
        "sessions",
        ["party", "last_active_at"],
        unique=False,
    )
    op.create_table(
        "sign_ins",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("operator", sa.Text(), nullable=False),
        sa.Column("credential", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_sign_ins")),
    )
    op.create_table(
        "subscriptions",
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("topic", "user_id", name=op.f("pk_subscriptions")),
    )
    op.create_index(op.f("ix_subscriptions_user_id"), "subscriptions", ["user_id"], unique=False)
    op.create_table(
        "suppressions",
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("category", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("address", "channel", "category", name=op.f("pk_suppressions")),
    )
    op.create_table(
        "task_keys",
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("agent", "key", name=op.f("pk_task_keys")),
    )
    op.create_index(op.f("ix_task_keys_task_id"), "task_keys", ["task_id"], unique=False)
    op.create_table(
        "task_results",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("result", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_task_results")),
    )
    op.create_index(
        op.f("ix_task_results_task_id_id"), "task_results", ["task_id", "id"], unique=False
    )
    op.create_table(
        "tasks",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("trace_id", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("alert_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_hour", sa.DateTime(timezone=True), nullable=False),
        sa.Column("state_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("done_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("task", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("progress", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("plan", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tasks")),
        sa.UniqueConstraint("key", "agent", name=op.f("uq_tasks_key_agent")),
    )
    op.create_index(
        op.f("ix_tasks_agent_created_at"), "tasks", ["agent", "created_at"], unique=False
    )
    op.create_index(op.f("ix_tasks_created_at_id"), "tasks", ["created_at", "id"], unique=False)
    op.create_index(
        op.f("ix_tasks_done_at"),
        "tasks",
        ["done_at"],
        unique=False,
        sqlite_where=sa.text('"done_at" IS NOT NULL'),
        postgresql_where=sa.text('"done_at" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_tasks_due_at"),
        "tasks",
        ["due_at"],
        unique=False,
        sqlite_where=sa.text('"due_at" IS NOT NULL'),
        postgresql_where=sa.text('"due_at" IS NOT NULL'),
    )
    op.create_index(
        op.f("ix_tasks_state_created_at"), "tasks", ["state", "created_at"], unique=False
    )
    op.create_index(op.f("ix_tasks_trace_id"), "tasks", ["trace_id"], unique=False)
    op.create_table(
        "templates",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("spec", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", "revision", name=op.f("pk_templates")),
    )
    op.create_table(
        "users",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("profile", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_channel", sa.Text(), nullable=True),
        sa.Column("last_active_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("inbox_seen_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("inbox_live_until", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_users")),
    )
