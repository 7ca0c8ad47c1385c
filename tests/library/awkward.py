"""Definitions that at least one provider would reject as they are."""

TEXT = {"type": "string"}
NAMES = [
    "admin.tools.list",
    "admin_tools_list",
    "admin/tools list",
    "1password__get",
    "-v",
    "a" * 82,
    "a" * 83,
    "查询",
    "删除",
]

# Each schema, with arguments that it accepts and arguments that must stay wrong.
SCHEMAS = {
    "untyped": ({"properties": {"a": TEXT}}, {"a": "x"}, {"a": 1}),
    "no_properties": ({"type": "object", "properties": [], "required": None}, {}, []),
    "either": (
        {
            "anyOf": [
                {"properties": {"kind": {"const": 1}, "id": TEXT}, "required": ["kind", "id"]},
                {
                    "properties": {
                        "kind": {"const": 2},
                        "url": {"$ref": "#/anyOf/0/properties/id"},
                    },
                    "required": ["kind", "url"],
                },
            ]
        },
        {"kind": 2, "url": "x"},
        {"kind": 2, "url": 1},
    ),
    "both": (
        {
            "allOf": [
                {"$ref": "#/$defs/A"},
                {"oneOf": [{"required": ["a"]}], "not": {"enum": [1]}},
            ],
            "$defs": {"A": {"properties": {"a": TEXT}}},
        },
        {"a": "x"},
        {},
    ),
    "tree": (
        {
            "$ref": "#/$defs/T",
            "$defs": {"T": {"properties": {"child": {"$ref": "#/$defs/T"}, "n": TEXT}}},
        },
        {"child": {"child": {"n": "x"}}},
        {"child": {"child": {"n": 1}}},
    ),
    "circle": ({"$ref": "#/$defs/C", "$defs": {"C": {"allOf": [{"$ref": "#/$defs/C"}]}}}, {}, []),
    "old_draft": (
        {
            "type": "OBJECT",
            "properties": {
                "list": {"type": "array", "required": True},
                "pair": {"type": "array", "items": [TEXT, TEXT]},
                "n": {"minimum": 0, "exclusiveMinimum": True, "description": None},
                "lost": {"$ref": "#/nowhere"},
            },
        },
        {"list": [1], "pair": ["x", "y"], "n": 1, "lost": 1},
        {"list": [], "n": 0},
    ),
    "odd_arguments": (
        {"type": "object", "properties": {"$top": TEXT, "tags[]": TEXT}, "required": ["$top"]},
        None,
        {},
    ),
}

DEFINITIONS = [{"name": name, "description": "Does it"} for name in NAMES] + [
    {"name": name, "description": "Does it", "inputSchema": schema}
    for name, (schema, _, _) in SCHEMAS.items()
]
