# @ --schema
python3 -m json.tool hipkiln.schema.json >/dev/null
