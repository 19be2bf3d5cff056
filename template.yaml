AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Sayso, human approval of an LLM agent's tool calls.

Parameters:
  Model:
    Type: String
    Default: ""
    Description: The model's name. Without one, only agents that have a script answer.
  # The only secret parameter: `sam deploy --guided` cannot skip one, so Slack's go straight into
  # Secrets Manager. It has no default, so that a deploy without it can never blank the key.
  OpenAIApiKey:
    Type: String
    NoEcho: true
    MinLength: 1
    Description: The model's API key, or the word none.
  ApproverEmails:
    Type: String
    Default: ""
    AllowedPattern: ^([^\s,]+@[^\s,]+(, *[^\s,]+@[^\s,]+)*)?$
    ConstraintDescription: must be email addresses with commas between them
    Description: Who is asked by mail. More than one address needs SenderEmail.
  SenderEmail:
    Type: String
    Default: ""
    AllowedPattern: ^([^\s,<]+@[^\s,]+)?$
    ConstraintDescription: must be one email address, with no display name
    Description: An address verified in SES. Without it, mail goes through an SNS subscription.
  AlarmEmail:
    Type: String
    Default: ""
    AllowedPattern: ^([^\s,<]+@[^\s,]+)?$
    ConstraintDescription: must be one email address, with no display name
    Description: Who hears of alarms. By default, the first approver.
  SlackChannel:
    Type: String
    Default: ""
    AllowedPattern: ^([CGD][A-Z0-9]+)?$
    ConstraintDescription: must be the channel's id, such as C0123ABCD, and not its name
    Description: The id of the Slack channel to ask in.
  SlackApprovers:
    Type: String
    Default: ""
    AllowedPattern: ^(channel|[UW][A-Z0-9]+(, *[UW][A-Z0-9]+)*)?$
    ConstraintDescription: must be member ids, such as U0123ABCD, or the word channel
    Description: Slack member ids with commas between them, or the word channel for everyone in it.
  SlackRequesters:
    Type: String
    Default: ""
    AllowedPattern: ^([UW][A-Z0-9]+(, *[UW][A-Z0-9]+)*)?$
    ConstraintDescription: must be member ids, such as U0123ABCD
    Description: The Slack member ids of those who may start a run by mentioning the app.
  SlackWorkspaces:
    Type: String
    Default: ""
    AllowedPattern: ^([TE][A-Z0-9]+(, *[TE][A-Z0-9]+)*)?$
    ConstraintDescription: must be workspace ids, such as T0123ABCD
    Description: The Slack workspaces whose members are heard. By default, the app's own.
  OperatorEmails:
    Type: String
    Default: ""
    AllowedPattern: ^([^\s,]+@[^\s,]+(, *[^\s,]+@[^\s,]+)*)?$
    ConstraintDescription: must be email addresses with commas between them
    Description: Who sees every run in the inbox. It gives them no vote.
  OidcIssuer:
    Type: String
    Default: ""
    AllowedPattern: ^(https://\S+)?$
    ConstraintDescription: must begin with https://
    Description: The OpenID Connect issuer for the inbox. Without one, people sign in by mail.
  OidcClientId:
    Type: String
    Default: ""
    Description: The inbox's client id at OidcIssuer.
  OidcTrustedDomains:
    Type: String
    Default: ""
    AllowedPattern: ^([A-Za-z0-9.-]+(, *[A-Za-z0-9.-]+)*)?$
    ConstraintDescription: must be domains, such as example.com, with commas between them
    Description: Only for an issuer that never says whether an address is verified. See docs/signing-in.md.
  BaseUrl:
    Type: String
    Default: ""
    Description: An OpenAI-compatible endpoint. By default, OpenAI's.
  ModelApi:
    Type: String
    Default: ""
    AllowedValues: ["", chat, responses]
    Description: By default, responses for OpenAI and Azure, and chat elsewhere.
  BedrockArns:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[^\s,]+(,arn:[^\s,]+)*)?$
    ConstraintDescription: must be ARNs with commas and no spaces between them
    Description: The Bedrock models, inference profiles or projects to call with no key.
  EntraSignIn:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Whether the model's caller may prove its role to Microsoft Entra, for Azure.
  ModelTimeout:
    Type: Number
    Default: 120
    MinValue: 1
    MaxValue: 840
    Description: Seconds for one model request.
  ToolTimeout:
    Type: Number
    Default: 60
    MinValue: 1
    MaxValue: 420 # One invocation waits for a preview, and then for its tool.
    Description: Seconds for one tool call.
  ToolSubnets:
    Type: String
    Default: ""
    AllowedPattern: ^(subnet-[0-9a-f]+(,subnet-[0-9a-f]+)*)?$
    ConstraintDescription: must be subnet ids with commas and no spaces between them
    Description: To run tools in your VPC, its subnets. Sayso's own functions stay outside.
  ToolSecurityGroups:
    Type: String
    Default: ""
    AllowedPattern: ^(sg-[0-9a-f]+(,sg-[0-9a-f]+)*)?$
    ConstraintDescription: must be security group ids with commas and no spaces between them
    Description: The security groups that go with ToolSubnets.
  RunRetentionDays:
    Type: Number
    Default: 0
    MinValue: 0
    MaxValue: 36500
    Description: Days after its end until a run is deleted, with its audit trail. 0 keeps it for ever.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]

Rules:
  AlarmsReachSomeone:
    Assertions:
      - Assert: !Or [!Not [!Equals [!Ref ApproverEmails, ""]], !Not [!Equals [!Ref AlarmEmail, ""]]]
        AssertDescription: Set ApproverEmails or AlarmEmail, so that alarms reach someone.
  IssuerHasAClient:
    RuleCondition: !Not [!Equals [!Ref OidcIssuer, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref OidcClientId, ""]]
        AssertDescription: Set OidcClientId along with OidcIssuer.
  ToolNetworkIsWhole:
    RuleCondition: !Or [!Not [!Equals [!Ref ToolSubnets, ""]], !Not [!Equals [!Ref ToolSecurityGroups, ""]]]
    Assertions:
      - Assert: !And [!Not [!Equals [!Ref ToolSubnets, ""]], !Not [!Equals [!Ref ToolSecurityGroups, ""]]]
        AssertDescription: Set both ToolSubnets and ToolSecurityGroups, or neither.

Conditions:
  HasSender: !Not [!Equals [!Ref SenderEmail, ""]]
  MailsThroughSns: !And [!Equals [!Ref SenderEmail, ""], !Not [!Equals [!Ref ApproverEmails, ""]]]
  # A rule cannot look inside a string. A mark added to the list reaches its first address unless
  # there is a second. The joins hide this from emulators, which cannot split in a condition.
  HasSeveralApprovers: !Equals
    - !Join ["", [!Select [0, !Split [",", !Sub "${ApproverEmails}#"]]]]
    - !Join ["", [!Select [0, !Split [",", !Ref ApproverEmails]]]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  ToolsUseVpc: !And [!Not [!Equals [!Ref ToolSubnets, ""]], !Not [!Equals [!Ref ToolSecurityGroups, ""]]]
  UsesBedrock: !Not [!Equals [!Ref BedrockArns, ""]]
  UsesEntra: !Equals [!Ref EntraSignIn, "true"]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [x86_64]
    Handler: app.handler
    MemorySize: 1024
    Layers: [!Ref CoreLayer]
    # Lambda would drop the 17th step of a run as a loop. An agent's max_steps bounds it instead.
    RecursiveLoop: Allow
    LoggingConfig:
      LogGroup: !Ref Logs
    Environment:
      Variables:
        # `sam local --env-vars` can override only what is declared, as these first two are.
        SAYSO_BACKEND: aws
        SAYSO_STATE: ""
        SAYSO_STACK: !Ref AWS::StackName
        SAYSO_DEPLOY: !Ref AgentsLayer # Its version changes whenever the agents do.
        SAYSO_BASE_URL: !Ref BaseUrl # Not OPENAI_BASE_URL, which a tool's own client would read.
        SAYSO_MODEL: !Ref Model
        SAYSO_MODEL_API: !Ref ModelApi
        SAYSO_MODEL_TIMEOUT: !Ref ModelTimeout
        SAYSO_TOOL_TIMEOUT: !Ref ToolTimeout
        SAYSO_APPROVER_EMAILS: !Ref ApproverEmails
        SAYSO_OPERATOR_EMAILS: !Ref OperatorEmails
        SAYSO_OIDC_ISSUER: !Ref OidcIssuer
        SAYSO_SENDER_EMAIL: !Ref SenderEmail
        SAYSO_SLACK_CHANNEL: !Ref SlackChannel
        SAYSO_SLACK_APPROVERS: !Ref SlackApprovers

Resources:
  # Functions ---------------------------------------------------------------------------------
  # Each of Sayso's own repeats the names of its resources. In Globals, tools would get them too.

  WorkerFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Runs tools, previews and lookups, with no right but those that you grant it.
      CodeUri: functions/approve
      Handler: worker.handler
      Layers: [!Ref AgentsLayer]
      Timeout: 900 # ToolTimeout, or a gate's own, ends the work first.
      VpcConfig: !If
        - ToolsUseVpc
        - SubnetIds: !Split [",", !Ref ToolSubnets]
          SecurityGroupIds: !Split [",", !Ref ToolSecurityGroups]
        - !Ref AWS::NoValue
      Policies:
        - !Ref WorkerPolicy
        # GRANT YOUR TOOLS THEIR RIGHTS HERE. No other function runs a tool. For example:
        # - DynamoDBCrudPolicy: {TableName: orders}

  # Invoked under this name, the worker runs only `auto` tools.
  AutoWorker:
    Type: AWS::Lambda::Alias
    Properties: {FunctionName: !Ref WorkerFunction, FunctionVersion: $LATEST, Name: auto}

  ExecuteFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Checks a call again, takes its lease, invokes the worker and records the outcome.
      CodeUri: functions/execute
      Layers: [!Ref AgentsLayer]
      Timeout: 900
      Environment:
        Variables:
          SAYSO_BUCKET: !Ref Bucket
          SAYSO_TOPIC_ARN: !Ref Topic
          SAYSO_SCHEDULE_GROUP: !Ref Schedules
          SAYSO_SCHEDULER_ROLE_ARN: !GetAtt SchedulerRole.Arn
          SAYSO_WAKE_QUEUE_ARN: !GetAtt WakeQueue.Arn
          SAYSO_WAKE_QUEUE_URL: !Ref WakeQueue
          SAYSO_WORKER_ARN: !GetAtt WorkerFunction.Arn
      Policies: [!Ref EnginePolicy, !Ref ChecksPolicy]
      Events:
        Notices:
          Type: SNS
          Properties:
            Topic: !Ref Topic
            FilterPolicyScope: MessageBody
            FilterPolicy: {type: [call.approved, call.proposed, run.chores]}
      EventInvokeConfig:
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: !GetAtt FailedEvents.Arn}

  AdvanceFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Asks the model once, stores its reply, and has the worker run its auto calls.
      CodeUri: functions/advance
      Layers: [!Ref AgentsLayer]
      Timeout: 900 # ModelTimeout and ToolTimeout end the work first.
      Environment:
        Variables:
          SAYSO_BUCKET: !Ref Bucket
          SAYSO_TOPIC_ARN: !Ref Topic
          SAYSO_SCHEDULE_GROUP: !Ref Schedules
          SAYSO_SCHEDULER_ROLE_ARN: !GetAtt SchedulerRole.Arn
          SAYSO_WAKE_QUEUE_ARN: !GetAtt WakeQueue.Arn
          SAYSO_WAKE_QUEUE_URL: !Ref WakeQueue
          SAYSO_AUTO_WORKER_ARN: !Ref AutoWorker
          OPENAI_API_KEY_ARN: !GetAtt ModelKey.Id
      Policies:
        - !Ref EnginePolicy
        - Statement:
            - {Effect: Allow, Action: lambda:InvokeFunction, Resource: !Ref AutoWorker}
            - Effect: Allow
              Action: secretsmanager:GetSecretValue
              Resource: !GetAtt ModelKey.Id
            - !If
              - UsesBedrock
              - Effect: Allow
                Action:
                  - bedrock:InvokeModel
                  - bedrock:InvokeModelWithResponseStream
                  - bedrock-mantle:CreateInference
                Resource: !Split [",", !Ref BedrockArns]
              - !Ref AWS::NoValue
            - !If
              - UsesBedrock
              - Effect: Allow # bedrock-runtime checks the project as well as the model.
                Action: [bedrock:InvokeModel, bedrock:InvokeModelWithResponseStream]
                Resource: !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:project/default
              - !Ref AWS::NoValue
            - !If
              - UsesEntra
              - Effect: Allow
                Action: sts:GetWebIdentityToken
                Resource: "*" # This action has none. The audience is what limits it.
                Condition:
                  ForAllValues:StringEquals: {sts:IdentityTokenAudience: api://AzureADTokenExchange}
              - !Ref AWS::NoValue
      Events:
        Notices:
          Type: SNS
          Properties:
            Topic: !Ref Topic
            FilterPolicyScope: MessageBody
            FilterPolicy: {type: [run.ready]}
      EventInvokeConfig:
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: !GetAtt FailedEvents.Arn}

  ApiFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Starts, reads, continues and cancels runs.
      CodeUri: functions/api
      Layers: [!Ref AgentsLayer]
      Timeout: 29 # Under a minute, which is how long a wake-up waits for a new run.
      Environment:
        Variables:
          SAYSO_BUCKET: !Ref Bucket
          SAYSO_TOPIC_ARN: !Ref Topic
          SAYSO_SCHEDULE_GROUP: !Ref Schedules
          SAYSO_SCHEDULER_ROLE_ARN: !GetAtt SchedulerRole.Arn
          SAYSO_WAKE_QUEUE_ARN: !GetAtt WakeQueue.Arn
          SAYSO_WAKE_QUEUE_URL: !Ref WakeQueue
          SAYSO_WORKER_ARN: !GetAtt WorkerFunction.Arn
      Policies: [!Ref EnginePolicy, !Ref ChecksPolicy, !Ref DeleteRunsPolicy]
      Events:
        StartRun:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /runs}
        ListRuns:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /runs}
        GetRun:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: "/runs/{id}"}
        ListEvents:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: "/runs/{id}/events"}
        DeleteRun:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/runs/{id}"}
        ListMessages:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: "/runs/{id}/messages"}
        SendMessage:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/runs/{id}/messages"}
        GetFile:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: "/runs/{id}/files/{file}"}
        UploadPart:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /uploads}
        CancelRun:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/runs/{id}/cancel"}
        ResumeRun:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/runs/{id}/resume"}
        RecheckRun:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/runs/{id}/recheck"}
        ProposeCall:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /calls}
        ClaimCall:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /claims}
        ReportResult:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /results}
        ListTools:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /tools}
        ListStanding:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /standing}
        RevokeStanding:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/standing/{id}"}
        Erase: # None of the stack's policies allows it.
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /erasures}
        AuditRun:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: "/runs/{id}/audit"}
        ListCalls:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /calls}
        Audit:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /audit}

  ApproveFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Stores decisions from the API, the review page and Slack.
      CodeUri: functions/approve
      Layers: [!Ref AgentsLayer]
      Timeout: 29
      MemorySize: 1769 # A whole CPU: Slack waits three seconds, even for a cold start.
      Environment:
        Variables:
          SAYSO_BUCKET: !Ref Bucket
          SAYSO_TOPIC_ARN: !Ref Topic
          SAYSO_SCHEDULE_GROUP: !Ref Schedules
          SAYSO_SCHEDULER_ROLE_ARN: !GetAtt SchedulerRole.Arn
          SAYSO_WAKE_QUEUE_ARN: !GetAtt WakeQueue.Arn
          SAYSO_WAKE_QUEUE_URL: !Ref WakeQueue
          SAYSO_LINK_KEY_ARN: !GetAtt LinkKey.Id
          SLACK_BOT_TOKEN_ARN: !GetAtt SlackBotToken.Id
          SLACK_SIGNING_SECRET_ARN: !GetAtt SlackSigningSecret.Id
          SAYSO_SLACK_REQUESTERS: !Ref SlackRequesters
          SAYSO_SLACK_WORKSPACES: !Ref SlackWorkspaces
          SAYSO_OIDC_CLIENT_ID: !Ref OidcClientId
          SAYSO_OIDC_TRUSTED_DOMAINS: !Ref OidcTrustedDomains
          OIDC_CLIENT_SECRET_ARN: !GetAtt OidcClientSecret.Id
      Policies:
        - !Ref EnginePolicy
        - Statement:
            - Effect: Allow
              Action: secretsmanager:GetSecretValue
              Resource:
                - !GetAtt LinkKey.Id
                - !GetAtt SlackBotToken.Id
                - !GetAtt SlackSigningSecret.Id
                - !GetAtt OidcClientSecret.Id
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject]
              Resource: !Sub ${Bucket.Arn}/signin/*
            - Effect: Allow # For signing out.
              Action: [s3:DeleteObject, s3:DeleteObjectVersion]
              Resource: !Sub ${Bucket.Arn}/signin/sessions/*
            - Effect: Allow # To revoke a standing approval from the inbox.
              Action: s3:PutObject
              Resource: !Sub ${Bucket.Arn}/ledger/standing/*
      Events:
        Decide:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /decisions}
        # These have no IAM auth. A link's token and Slack's signature are checked in the function.
        ShowReview:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /review/{token}
            Auth: {Authorizer: NONE}
            RouteSettings: {ThrottlingRateLimit: 20, ThrottlingBurstLimit: 50}
        ProbeReview:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: HEAD
            Path: /review/{token}
            Auth: {Authorizer: NONE}
            RouteSettings: {ThrottlingRateLimit: 20, ThrottlingBurstLimit: 50}
        SubmitReview:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /review/{token}
            Auth: {Authorizer: NONE}
            RouteSettings: {ThrottlingRateLimit: 20, ThrottlingBurstLimit: 50}
        ShowSignIn:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /inbox/signin
            Auth: {Authorizer: NONE}
            RouteSettings: {ThrottlingRateLimit: 10, ThrottlingBurstLimit: 30}
        AskForLink:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /inbox/signin
            Auth: {Authorizer: NONE}
            RouteSettings: {ThrottlingRateLimit: 2, ThrottlingBurstLimit: 20}
        ShowSignInStep:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /inbox/signin/{step}
            Auth: {Authorizer: NONE}
            RouteSettings: {ThrottlingRateLimit: 10, ThrottlingBurstLimit: 30}
        SubmitSignInStep:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /inbox/signin/{step}
            Auth: {Authorizer: NONE}
            RouteSettings: {ThrottlingRateLimit: 10, ThrottlingBurstLimit: 30}
        SignOut:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /inbox/signout
            Auth: {Authorizer: NONE}
            RouteSettings: {ThrottlingRateLimit: 10, ThrottlingBurstLimit: 30}
        ShowInbox:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /inbox
            Auth: {Authorizer: NONE}
            RouteSettings: {ThrottlingRateLimit: 50, ThrottlingBurstLimit: 100}
        ShowInboxPage:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /inbox/{proxy+}
            Auth: {Authorizer: NONE}
            RouteSettings: {ThrottlingRateLimit: 50, ThrottlingBurstLimit: 100}
        SubmitInboxPage:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /inbox/{proxy+}
            Auth: {Authorizer: NONE}
            RouteSettings: {ThrottlingRateLimit: 50, ThrottlingBurstLimit: 100}
        Slack:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /slack
            Auth: {Authorizer: NONE}
            RouteSettings: {ThrottlingRateLimit: 20, ThrottlingBurstLimit: 50}

  NotifyFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Sends and updates Slack messages and mail.
      CodeUri: functions/notify
      Timeout: 120 # It sends for 30 seconds, finishes the last message, and then records.
      Environment:
        Variables:
          SAYSO_BUCKET: !Ref Bucket
          SAYSO_TOPIC_ARN: !Ref Topic
          SAYSO_SCHEDULE_GROUP: !Ref Schedules
          SAYSO_SCHEDULER_ROLE_ARN: !GetAtt SchedulerRole.Arn
          SAYSO_WAKE_QUEUE_ARN: !GetAtt WakeQueue.Arn
          SAYSO_WAKE_QUEUE_URL: !Ref WakeQueue
          # In a function that the API routes to, this would be a circular dependency.
          SAYSO_PUBLIC_URL: !GetAtt Api.ApiEndpoint
          SAYSO_MAIL_TOPIC_ARN: !If [MailsThroughSns, !Ref MailTopic, ""]
          SAYSO_LINK_KEY_ARN: !GetAtt LinkKey.Id
          SLACK_BOT_TOKEN_ARN: !GetAtt SlackBotToken.Id
          SLACK_WEBHOOK_URL_ARN: !GetAtt SlackWebhookUrl.Id
      Policies:
        - !Ref EnginePolicy
        - Statement:
            - Effect: Allow
              Action: secretsmanager:GetSecretValue
              Resource:
                - !GetAtt LinkKey.Id
                - !GetAtt SlackBotToken.Id
                - !GetAtt SlackWebhookUrl.Id
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject]
              Resource: !Sub ${Bucket.Arn}/signin/links/*
            - !If
              - HasSender
              - Effect: Allow
                Action: ses:SendEmail
                # SES also checks the sender's domain, its default configuration set and, in the
                # sandbox, each recipient.
                Resource:
                  - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:identity/*
                  - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:configuration-set/*
                Condition:
                  StringEqualsIgnoreCase: {ses:FromAddress: !Ref SenderEmail}
              - !Ref AWS::NoValue
            - !If
              - HasSender
              # Reading only, for `sayso doctor`. The account has no ARN to name.
              - {Effect: Allow, Action: [ses:GetAccount, ses:ListEmailIdentities], Resource: "*"}
              - !Ref AWS::NoValue
            - !If
              - MailsThroughSns
              - Effect: Allow
                Action: [sns:Publish, sns:ListSubscriptionsByTopic]
                Resource: !Ref MailTopic
              - !Ref AWS::NoValue
      Events:
        Notices:
          Type: SNS
          Properties:
            Topic: !Ref Topic
            FilterPolicyScope: MessageBody
            FilterPolicy: {type: [run.notify, run.reply, signin.requested]}
      EventInvokeConfig:
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: !GetAtt FailedEvents.Arn}

  WakeFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Republishes what a run is owed, lapses leases, reminds, expires and restores.
      CodeUri: functions/wake
      Timeout: 60
      Environment:
        Variables:
          SAYSO_BUCKET: !Ref Bucket
          SAYSO_TOPIC_ARN: !Ref Topic
          SAYSO_SCHEDULE_GROUP: !Ref Schedules
          SAYSO_SCHEDULER_ROLE_ARN: !GetAtt SchedulerRole.Arn
          SAYSO_WAKE_QUEUE_ARN: !GetAtt WakeQueue.Arn
          SAYSO_WAKE_QUEUE_URL: !Ref WakeQueue
          SAYSO_RETENTION_DAYS: !Ref RunRetentionDays
      Policies:
        - !Ref EnginePolicy
        - !Ref DeleteRunsPolicy
        - Statement:
            - Effect: Allow # For the books and sessions that have run out.
              Action: [s3:DeleteObject, s3:DeleteObjectVersion]
              Resource: [!Sub "${Bucket.Arn}/ledger/*", !Sub "${Bucket.Arn}/signin/*"]
            - Effect: Allow # For `sayso restore`.
              Action: s3:GetObjectVersion
              Resource: [!Sub "${Bucket.Arn}/runs/*", !Sub "${Bucket.Arn}/data/*"]
            - Effect: Allow
              Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
              Resource: !GetAtt WakeQueue.Arn

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile}
    Properties:
      LayerName: !Sub ${AWS::StackName}-core
      Description: Sayso and what it depends on.
      ContentUri: layers
      CompatibleRuntimes: [python3.13]
      RetentionPolicy: Delete

  AgentsLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile}
    Properties:
      LayerName: !Sub ${AWS::StackName}-agents
      Description: Your agents, their tools and their requirements.
      ContentUri: layers
      CompatibleRuntimes: [python3.13]
      RetentionPolicy: Delete

  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      Auth:
        EnableIamAuthorizer: true
        DefaultAuthorizer: AWS_IAM
      AccessLogSettings:
        DestinationArn: !GetAtt Logs.Arn
        # The route and not the path, which may hold a link's token.
        Format: >-
          {"request":"$context.requestId","route":"$context.routeKey","http_status":"$context.status","caller":"$context.identity.userArn","ip":"$context.identity.sourceIp"}

  # State and notices -------------------------------------------------------------------------

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      VersioningConfiguration: {Status: Enabled}
      LifecycleConfiguration:
        Rules: # Only the first two folders are ever restored. No current object expires.
          - {Prefix: runs/, Status: Enabled, NoncurrentVersionExpiration: {NoncurrentDays: 14}, ExpiredObjectDeleteMarker: true}
          - {Prefix: data/, Status: Enabled, NoncurrentVersionExpiration: {NoncurrentDays: 14}, ExpiredObjectDeleteMarker: true}
          - {Prefix: index/, Status: Enabled, NoncurrentVersionExpiration: {NoncurrentDays: 1}, ExpiredObjectDeleteMarker: true}
          - {Prefix: ledger/, Status: Enabled, NoncurrentVersionExpiration: {NoncurrentDays: 1}, ExpiredObjectDeleteMarker: true}
          - {Prefix: signin/, Status: Enabled, NoncurrentVersionExpiration: {NoncurrentDays: 1}, ExpiredObjectDeleteMarker: true}
          - {Prefix: uploads/, Status: Enabled, NoncurrentVersionExpiration: {NoncurrentDays: 1}, ExpiredObjectDeleteMarker: true}
          - {Prefix: waiting/, Status: Enabled, NoncurrentVersionExpiration: {NoncurrentDays: 1}, ExpiredObjectDeleteMarker: true}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition:
              Bool: {aws:SecureTransport: "false"}

  Topic:
    Type: AWS::SNS::Topic

  FailedEvents:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600

  # Wake-ups ----------------------------------------------------------------------------------

  Schedules:
    Type: AWS::Scheduler::ScheduleGroup

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: scheduler.amazonaws.com}
            Action: sts:AssumeRole
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId
                aws:SourceArn: !GetAtt Schedules.Arn
      Policies:
        - PolicyName: SendWakeUps
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt WakeQueue.Arn}

  # Finds out that the agents have changed, and has every waiting call checked again.
  Sweep:
    Type: AWS::Scheduler::Schedule
    Properties:
      GroupName: !Ref Schedules
      ScheduleExpression: rate(1 minute)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt WakeQueue.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        Input: '{"type": "sweep"}'

  WakeQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 120
      MessageRetentionPeriod: 1209600
      # A wake-up that fails comes again every two minutes for 33 hours, to outlast an outage.
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadWakeUps.Arn, maxReceiveCount: 1000}

  DeadWakeUps:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600

  # Not a SAM event, which would let the function read every queue in the account.
  WakeUps:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt WakeQueue.Arn
      FunctionName: !Ref WakeFunction
      BatchSize: 1 # One run's fault must not hold up another's wake-up.

  # Secrets -----------------------------------------------------------------------------------

  ModelKey:
    Type: AWS::SecretsManager::Secret
    Properties:
      Name: !Sub ${AWS::StackName}/OPENAI_API_KEY
      SecretString: !Ref OpenAIApiKey

  LinkKey:
    Type: AWS::SecretsManager::Secret
    Properties:
      Name: !Sub ${AWS::StackName}/SAYSO_LINK_KEY
      GenerateSecretString: {PasswordLength: 64, ExcludePunctuation: true}

  # These four start empty, and no deploy touches what you put in them.
  SlackBotToken:
    Type: AWS::SecretsManager::Secret
    Properties:
      Name: !Sub ${AWS::StackName}/SLACK_BOT_TOKEN

  SlackSigningSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Name: !Sub ${AWS::StackName}/SLACK_SIGNING_SECRET

  SlackWebhookUrl:
    Type: AWS::SecretsManager::Secret
    Properties:
      Name: !Sub ${AWS::StackName}/SLACK_WEBHOOK_URL

  OidcClientSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Name: !Sub ${AWS::StackName}/OIDC_CLIENT_SECRET

  # Mail without SES --------------------------------------------------------------------------

  MailTopic:
    Type: AWS::SNS::Topic
    Condition: MailsThroughSns
    Properties:
      DisplayName: Sayso approvals
      KmsMasterKeyId: alias/aws/sns

  MailSubscription:
    Type: AWS::SNS::Subscription
    Condition: MailsThroughSns
    Properties:
      TopicArn: !Ref MailTopic
      Protocol: email
      Endpoint: !If
        - HasSeveralApprovers
        # Nobody exports this, so the deploy fails with its name as the reason.
        - !ImportValue Set-SenderEmail-to-have-more-than-one-of-ApproverEmails
        - !Ref ApproverEmails

  # Rights ------------------------------------------------------------------------------------

  EnginePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What each of Sayso's functions needs to commit a step of a run.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject]
            Resource: !Sub ${Bucket.Arn}/runs/*
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject, s3:DeleteObjectVersion]
            Resource:
              - !Sub ${Bucket.Arn}/data/*
              - !Sub ${Bucket.Arn}/waiting/*
              - !Sub ${Bucket.Arn}/index/*
              - !Sub ${Bucket.Arn}/uploads/*
          - {Effect: Allow, Action: s3:GetObject, Resource: !Sub "${Bucket.Arn}/ledger/*"}
          # Without ListBucket, S3 answers 403 and not 404 for a key that does not exist.
          - {Effect: Allow, Action: [s3:ListBucket, s3:ListBucketVersions], Resource: !GetAtt Bucket.Arn}
          - {Effect: Allow, Action: sns:Publish, Resource: !Ref Topic}
          - {Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt WakeQueue.Arn}
          - Effect: Allow
            Action: scheduler:CreateSchedule
            Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${Schedules}/*
          - Effect: Allow
            Action: iam:PassRole
            Resource: !GetAtt SchedulerRole.Arn
            Condition:
              StringEquals: {iam:PassedToService: scheduler.amazonaws.com}

  ChecksPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: For the two of Sayso's functions that check a call and take its lease.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: lambda:InvokeFunction, Resource: !GetAtt WorkerFunction.Arn}
          - {Effect: Allow, Action: s3:PutObject, Resource: !Sub "${Bucket.Arn}/ledger/*"}

  DeleteRunsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: For the two of Sayso's functions that remove a run.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:DeleteObject, s3:DeleteObjectVersion]
            Resource: !Sub ${Bucket.Arn}/runs/*

  # SAM grants these to a function that may join a VPC. Lambda needs them, and a tool does not.
  WorkerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Keeps tools from using the rights with which Lambda joins a VPC.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Action:
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:AssignPrivateIpAddresses
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
            Condition:
              "Null": {lambda:SourceFunctionArn: "false"} # Only a function's own code has this key.

  # These three name the stage: a wildcard there would also match slashes, and so any method.
  RunPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: For apps that run Sayso's agents. It can neither decide nor delete.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/GET/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/runs*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/uploads
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/calls
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/claims
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/results
          - {Effect: Allow, Action: cloudformation:DescribeStacks, Resource: !Ref AWS::StackId}

  DecidePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: For those who decide Sayso's calls. It can read runs, and not start them.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/GET/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/decisions
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/DELETE/standing/*
          - {Effect: Allow, Action: cloudformation:DescribeStacks, Resource: !Ref AWS::StackId}

  ResultsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: For jobs that hold a call's token. It can report a result, and nothing else.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            Resource: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/results
          - {Effect: Allow, Action: cloudformation:DescribeStacks, Resource: !Ref AWS::StackId}

  # Logs, alarms and the dashboard ------------------------------------------------------------

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties:
      DisplayName: Sayso alarms

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Properties:
      TopicArn: !Ref AlarmTopic
      Protocol: email
      Endpoint: !If [HasAlarmEmail, !Ref AlarmEmail, !Select [0, !Split [",", !Ref ApproverEmails]]]

  UnknownOutcomeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A tool may or may not have run. Check, and settle it from sayso pending.
      Namespace: Sayso
      MetricName: UnknownOutcomes
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  LateResultAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A tool finished after its call was settled. Check that it did not act twice.
      Namespace: Sayso
      MetricName: LateResults
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DeferredCallAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Approved calls cannot be started. Run sayso doctor.
      Namespace: Sayso
      MetricName: DeferredCalls
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 900
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 2 # A single throttle mends itself.
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  WorkerErrorAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The tools' function crashed, timed out or ran out of memory. The logs say which.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref WorkerFunction}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FailedDeliveryAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A message did not reach an approver. Run sayso doctor.
      Namespace: Sayso
      MetricName: FailedDeliveries
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FailedRunAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A run failed. Mend the cause that sayso show gives, then sayso resume.
      Namespace: Sayso
      MetricName: FailedRuns
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ApiErrorAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API answered 5xx. The logs say why.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref Api}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FailedEventAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A function gave up on an event. Mend the cause, and the run carries on.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt FailedEvents.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # The queue's age would never show this: SQS leaves out a message once it is received three times.
  StuckWakeUpAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Wake-ups have failed for about ten minutes. The logs say why.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref WakeFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  UnreadWakeUpAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A wake-up has waited for ten minutes. Check the wake function's trigger.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt WakeQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DeadWakeUpAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A wake-up has failed for good. Mend the cause, then redrive this queue.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadWakeUps.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DroppedWakeUpAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Scheduler could not deliver a wake-up. Mend its role, then wake open runs.
      Namespace: AWS/Scheduler
      MetricName: InvocationDroppedCount
      Dimensions: [{Name: ScheduleGroup, Value: !Ref Schedules}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 12, "properties": {
            "title": "Calls put to people", "region": "${AWS::Region}", "stat": "Sum",
            "metrics": [["Sayso", "PendingCalls", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "properties": {
            "title": "Seconds to a decision", "region": "${AWS::Region}",
            "metrics": [["Sayso", "TimeToDecision", "Stack", "${AWS::StackName}", {"stat": "p50"}],
                        ["Sayso", "TimeToDecision", "Stack", "${AWS::StackName}", {"stat": "p90"}]]}},
          {"type": "metric", "width": 12, "properties": {
            "title": "Faults", "region": "${AWS::Region}", "stat": "Sum",
            "metrics": [["Sayso", "UnknownOutcomes", "Stack", "${AWS::StackName}"],
                        ["Sayso", "LateResults", "Stack", "${AWS::StackName}"],
                        ["Sayso", "DeferredCalls", "Stack", "${AWS::StackName}"],
                        ["Sayso", "FailedDeliveries", "Stack", "${AWS::StackName}"],
                        ["Sayso", "FailedRuns", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "properties": {
            "title": "Running tools", "region": "${AWS::Region}", "stat": "Sum",
            "metrics": [["AWS/Lambda", "Invocations", "FunctionName", "${WorkerFunction}"],
                        ["AWS/Lambda", "Errors", "FunctionName", "${WorkerFunction}"],
                        ["AWS/Lambda", "Throttles", "FunctionName", "${WorkerFunction}"],
                        ["AWS/Lambda", "Errors", "FunctionName", "${ExecuteFunction}"],
                        ["AWS/Lambda", "Throttles", "FunctionName", "${ExecuteFunction}"]]}},
          {"type": "metric", "width": 12, "properties": {
            "title": "Tokens", "region": "${AWS::Region}", "stat": "Sum",
            "metrics": [["Sayso", "Tokens", "Stack", "${AWS::StackName}"]]}}
        ]}

Outputs:
  ApiUrl:
    Description: The HTTP API. Slack's request URL is this with /slack.
    Value: !GetAtt Api.ApiEndpoint
  InboxUrl:
    Description: The inbox, for approvers and operators.
    Value: !Sub ${Api.ApiEndpoint}/inbox
  RunPolicyArn:
    Description: Attach this to apps that run agents.
    Value: !Ref RunPolicy
  DecidePolicyArn:
    Description: Attach this to people and apps that decide calls.
    Value: !Ref DecidePolicy
  ResultsPolicyArn:
    Description: Attach this to jobs that report the result of a Pending call.
    Value: !Ref ResultsPolicy
  TopicArn:
    Description: Subscribe here to call.pending, call.updated, run.done and run.failed.
    Value: !Ref Topic
  AlarmTopicArn:
    Description: Subscribe your pager here.
    Value: !Ref AlarmTopic
  BucketName:
    Description: Every run and its audit trail. It outlives the stack.
    Value: !Ref Bucket
  LogGroupName:
    Description: The logs of every function.
    Value: !Ref Logs
  WakeQueueUrl:
    Description: Where wake-ups arrive.
    Value: !Ref WakeQueue
