"""The real handlers in a made-up world, where one seed decides every delay, fault and click.

timeline   fake time, and the functions that take turns in it
faults     what goes wrong in one seed, and how often
themes     what one seed is about
services   the store and a channel
bus        notices and wake-ups
worker     the tools' function
policy     the agents, and their gates in each deploy
tools      what the tools, previews and long jobs do
model      what the model says
people     the app and the approvers
outsiders  outside agents, whoever claims their calls, and the operator
record     what could be seen from outside
checks/    the guarantees, judged from the record and the API
world      all of it put together
"""
