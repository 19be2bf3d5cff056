"""What the template creates, made on an emulator, with a queue that hears the whole topic."""

import json

import boto3

from sayso.backends.aws.clients import Clients
from sayso.backends.aws.store import S3Store


def create_bucket(name="sayso"):
    s3 = boto3.client("s3")
    s3.create_bucket(Bucket=name)
    s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
    return name


def create_resources():
    """Returns the variables that the functions need, and the queue's URL."""
    sns, sqs = boto3.client("sns"), boto3.client("sqs")
    create_bucket()
    boto3.client("scheduler").create_schedule_group(Name="sayso")
    topic = sns.create_topic(Name="sayso")["TopicArn"]
    queue = sqs.create_queue(QueueName="heard")["QueueUrl"]
    queue_arn = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue_arn["Attributes"]["QueueArn"])
    environ = {
        "SAYSO_BUCKET": "sayso",
        "SAYSO_TOPIC_ARN": topic,
        "SAYSO_SCHEDULE_GROUP": "sayso",
        "SAYSO_WAKE_QUEUE_ARN": "arn:aws:sqs:us-east-1:123456789012:wake",
        "SAYSO_WAKE_QUEUE_URL": sqs.create_queue(QueueName="wake")["QueueUrl"],
        "SAYSO_SCHEDULER_ROLE_ARN": "arn:aws:iam::123456789012:role/scheduler",
    }
    return environ, queue


def heard(sqs, queue):
    """Take what has been published, as (type, the event that Lambda would deliver)."""
    while messages := sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get("Messages"):
        for message in messages:
            sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
            envelope = json.loads(message["Body"])
            yield json.loads(envelope["Message"])["type"], {"Records": [{"Sns": envelope}]}


def move_to_s3(stack):
    """Move a stepped stack's objects from SQLite to a bucket, where it then works."""
    store, engine = S3Store(Clients(), create_bucket()), stack.handlers.engine
    for item in engine.store.list("", "", 10_000):
        store.put(item.key, engine.store.get(item.key).body, None)
        engine.store.delete(item.key)
    engine.store = engine.versions = store
    vars(engine).pop("runs", None)  # It is made once, with the store of that time.
    return store
