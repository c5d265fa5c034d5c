"""Database triggers that let a table grow, and nothing else."""

import sqlalchemy as sa


def forbid_changes(connection: sa.Connection, table: str) -> None:
    refusal = f"'{table} is append-only'"
    if connection.dialect.name == "sqlite":
        statements = [
            f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} BEGIN SELECT RAISE(ABORT, {refusal}); END"
            for change in ("update", "delete")
        ]
    else:
        statements = [
            f"CREATE OR REPLACE FUNCTION {table}_refuse() RETURNS trigger LANGUAGE plpgsql"
            f" AS $$ BEGIN RAISE EXCEPTION {refusal}; END $$",
            f"CREATE TRIGGER {table}_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON {table}"
            f" EXECUTE FUNCTION {table}_refuse()",
        ]
    for statement in statements:
        connection.exec_driver_sql(statement)
