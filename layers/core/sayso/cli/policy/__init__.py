"""`sayso policy check`: what another agents file would make of the calls on record.

records   reads the runs through the API, so a stack and a state folder are alike
judging   puts one recorded call before its gates, or says why that cannot be done
replay    plays a period's calls in time order, through the engine's own rules
waiting   says what a deploy would do to the calls that wait now
command   prints it all
"""
