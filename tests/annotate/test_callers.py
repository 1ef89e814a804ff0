"""The search for a method's callers in a project of many files."""


def test_a_common_method_is_sought_where_its_class_or_a_keyword_is_named(project):
    project.write("m.py", "class Sum:\n    def add(self, x, rate=1, tol=0, by=1): print()\n")
    for number in range(15):
        project.write(f"other{number}.py", "def f(x): x.add(1, 2, 3, 'of some other class')\n")
    project.write("by_class.py", "from m import Sum\ndef f(x): x.add(1, 0.5)\n")
    project.write("by_keyword.py", "def f(x): x.add(1, tol=0.5)\n")
    edits = project.report("--params", "--engine=syntax", "m.py")["edits"]
    written = {each.get("parameter"): each["annotation"] for each in edits}
    assert written == {"rate": "float", "tol": "float", "by": "int", None: "None"}
