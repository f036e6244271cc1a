PYTHON ?= python3
BIN := .venv/bin
SERVER_TESTS := tests/web tests/scheduler tests/analysis/history tests/analysis/results \
	tests/lab/backups tests/lab/demo tests/lab/server/test_web_server.py \
	tests/lab/server/test_production.py tests/lab/commands/test_agent.py --ignore tests/web/journeys
WORKERS ?= auto
PYTEST := $(BIN)/pytest -n $(WORKERS) --dist worksteal

# The tests start the command hundreds of times, and would compile it anew for each.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo reference screenshots test test-system test-postgresql test-services lint freeze constraints

demo: .venv/.installed
	$(BIN)/pacegate demo

# After a change to an option, a suite key, a setting, a route, a JSON key, a limit or a metric.
reference: .venv/.installed
	$(BIN)/python -m docs.generator

# Needs Chromium installed.
screenshots: .venv/.installed
	$(BIN)/python docs/images/take.py

test: .venv/.installed
	$(PYTEST) -m 'not system and not services'

# Needs Chromium installed.
test-system: .venv/.installed
	$(PYTEST) -m 'system and not services'

# The server's tests again. Needs PostgreSQL installed, and starts its own on a private port.
test-postgresql: .venv/.installed
	$(PYTEST) -m 'not services and not one_database' --ds tests.on_postgresql $(SERVER_TESTS)

# Needs PostgreSQL and Redis installed, likewise.
test-services: .venv/.installed
	$(PYTEST) -m services

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

# At a release: make freeze NAME=0.2. CHECKOUT=DIR freezes another checkout's code.
freeze: .venv/.installed
	$(BIN)/python -m tests.promises.freeze $(NAME) $(CHECKOUT)

constraints: .venv/.installed
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate --output-file constraints.txt pyproject.toml

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'Pacegate needs Python 3.11 or later. Name one: make PYTHON=python3.12'; exit 2; }
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet --disable-pip-version-check uv; }
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--constraint constraints.txt --editable '.[dev]'
	touch $@
