"""The fields that say nothing of a conversation, and so are left behind in every format.

They are listed by name, because an unknown field may hold content even when it is only `false`.
"""

EMPTY: tuple[object, ...] = (None, "", [], {})

ALWAYS = (
    # Which record this is, and when it was made.
    "id",
    "uuid",
    "message_id",
    "response_id",
    "request_id",
    "session_id",
    "conversation_id",
    "thread_id",
    "run_id",
    "index",
    "object",
    "created",
    "created_at",
    "created_by",
    "updated_at",
    "timestamp",
    # How a reply was made.
    "finish_reason",
    "native_finish_reason",
    "stop_reason",
    "stop_sequence",
    "phase",
    "logprobs",
    "usage",
    "usage_metadata",
    "token_count",
    "system_fingerprint",
    # Hints to a provider, and what only that provider can read.
    "cache_control",
    "prompt_cache_breakpoint",
    "weight",
    "thought_signature",
    "thought_signatures",
    # A program's own notes, which it never sends to a model.
    "metadata",
    "response_metadata",
    "provider_data",
)

USUAL_VALUES: dict[str, tuple[object, ...]] = {
    # Mistral's and Moonshot's. When true, the model is to continue the message.
    "prefix": (False,),
    "partial": (False,),
    "is_error": (False,),
    "async": (False,),
    "status": ("completed", "success"),
    "type": ("message",),
    "caller": ({"type": "direct"},),
}
"""Left behind with one of these values. Any other changes what the message means."""

WRAPPERS = ("extra_content", "google", "provider_specific_fields", "additional_kwargs")
"""Left behind if each field inside is."""
