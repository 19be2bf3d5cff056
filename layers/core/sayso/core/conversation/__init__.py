"""A model's turns, and the messages that it reads.

turns        one model request, from its lease to what its reply sets off
exchange     what is remembered against loops and repeats, until the next user message
transcript   events written out as chat messages
files        images and PDFs in those messages
window       the recent part of a history, for an agent that has a `window`
fit          what to send of a history that is too long for the model
shortening   writing one message shorter
outbox       what a run still has to say in its thread, such as one in Slack
replies      posting that, in order and once
"""
