import json


def csv(value, unit="ms", round=1):
    return f"scenario,metric,value,unit,round\ns,m,{value},{unit},{round}\n".encode()


def flashlight(title):
    return json.dumps({"name": title, "iterations": [{"time": 1, "measures": []}]}).encode()
