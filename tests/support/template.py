"""Reading template.yaml, with each short form such as `!Ref X` as its long form."""

from string import Template

import yaml


class _Loader(yaml.SafeLoader):
    def intrinsic(self, name, node):
        is_scalar = isinstance(node, yaml.ScalarNode)
        value = node.value if is_scalar else self.construct_sequence(node, deep=True)
        return {name if name == "Ref" else f"Fn::{name}": value}


_Loader.add_multi_constructor("!", _Loader.intrinsic)


def load(path):
    return yaml.load(path.read_text(), _Loader)


def variables(template, function):
    own = template["Resources"][function]["Properties"].get("Environment", {}).get("Variables", {})
    return template["Globals"]["Function"]["Environment"]["Variables"] | own


def evaluate(template, value, parameters):
    """What CloudFormation makes of a value, in an account that exports nothing."""

    def of(inner):
        return evaluate(template, inner, parameters)

    match value:
        case {"Ref": name}:
            return parameters[name]
        case {"Fn::Sub": text}:
            return Template(text).substitute(parameters)
        case {"Fn::If": [condition, yes, no]}:
            return of(yes if of(template["Conditions"][condition]) else no)
        case {"Fn::ImportValue": name}:
            raise LookupError(f"No export named {name} found.")
        case dict():
            ((name, arguments),) = value.items()
            return _FUNCTIONS[name](*of(arguments))
        case list():
            return [of(item) for item in value]
    return value


_FUNCTIONS = {
    "Fn::And": lambda *truths: all(truths),
    "Fn::Not": lambda truth: not truth,
    "Fn::Equals": lambda one, other: one == other,
    "Fn::Join": str.join,
    "Fn::Select": lambda index, items: items[int(index)],
    "Fn::Split": lambda mark, text: text.split(mark),
}
