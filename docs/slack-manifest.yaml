# Paste this into "Create New App", "From a manifest", at api.slack.com/apps.
display_information:
  name: Sayso
  description: Approve or reject what an agent is about to do.
  background_color: "#14663f"
features:
  bot_user:
    display_name: Sayso
  app_home:
    # A gate's own approvers are asked here. The app reads no direct message.
    messages_tab_enabled: true
    messages_tab_read_only_enabled: true
oauth_config:
  scopes:
    bot:
      - chat:write
      # Only for agents with slack=True, as is event_subscriptions. Otherwise remove both.
      - app_mentions:read
settings:
  event_subscriptions:
    # The same address as below. Slack can verify it once SLACK_SIGNING_SECRET is stored.
    request_url: https://example.com/slack
    bot_events:
      - app_mention
  interactivity:
    is_enabled: true
    # Replace the host with that of your stack's API.
    request_url: https://example.com/slack
  org_deploy_enabled: false
  socket_mode_enabled: false
  token_rotation_enabled: false
