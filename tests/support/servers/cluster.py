"""A real Group Replication cluster on loopback, from the embedded server's program."""

import os
import shutil
import subprocess
import uuid
from contextlib import suppress

import pymysql

from crawler.embedded.install import BUNDLED_SERIES, find_program
from tests.support.database import wait_until
from tests.support.fleet import free_port

_ACCOUNT = "crawler", "secret"


class Member:
    def __init__(self, program, directory):
        self.directory, self.port = directory, free_port()
        self.process = None
        self._command = [program, "--no-defaults", f"--datadir={directory}", "--innodb-use-native-aio=OFF"]
        self._command.append("--tmpdir=.")  # or it deletes the temporary tables of the others
        self._command += ["--user=root"] if os.geteuid() == 0 else []

    def initialize(self):
        subprocess.run([*self._command, "--initialize-insecure"], check=True, capture_output=True)

    def launch(self, group, seeds):
        options = {
            "port": self.port,
            "server-id": self.port,
            "bind-address": "127.0.0.1",
            "report-host": "127.0.0.1",
            "socket": "",
            "mysqlx": "OFF",
            "gtid-mode": "ON",
            "enforce-gtid-consistency": "ON",
            "relay-log": "relay",
            "plugin-load-add": "group_replication.so",
            "group-replication-group-name": group,
            "group-replication-start-on-boot": "OFF",
            "group-replication-communication-stack": "MYSQL",
            "group-replication-local-address": f"127.0.0.1:{self.port}",
            "group-replication-group-seeds": seeds,
            "group-replication-recovery-get-public-key": "ON",
            "group-replication-ssl-mode": "REQUIRED",
        }
        with self.directory.with_suffix(".log").open("ab") as log:
            flags = [f"--{name}={value}" for name, value in options.items()]
            self.process = subprocess.Popen([*self._command, *flags], stdout=log, stderr=log)

    def wait_until_up(self):
        def answers():
            assert self.process.poll() is None, self.directory.with_suffix(".log").read_text()[-2000:]
            with suppress(pymysql.OperationalError):
                return self.run("SELECT 1")

        wait_until(answers, 180)

    def run(self, *statements):
        """As root. Returns the rows of the last."""
        connection = pymysql.connect(host="127.0.0.1", port=self.port, user="root", autocommit=True)
        with connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall()

    def join(self):
        self.run("START GROUP_REPLICATION USER = '{}', PASSWORD = '{}'".format(*_ACCOUNT))
        wait_until(lambda: self.role, 180)

    @property
    def role(self):
        rows = self.run(
            "SELECT member_role FROM performance_schema.replication_group_members "
            "WHERE member_id = @@server_uuid AND member_state = 'ONLINE'"
        )
        return rows[0][0] if rows else None

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None


class Cluster:
    def __init__(self, directory, size=3):
        program = find_program(BUNDLED_SERIES, print).path
        self.members = [Member(program, directory / f"member{number}") for number in range(size)]
        self._group = uuid.uuid4()
        self._seeds = ",".join(f"127.0.0.1:{member.port}" for member in self.members)
        self.url = "mysql://{}:{}@{}/crawl".format(*_ACCOUNT, self._seeds)

    def start(self):
        first, *others = self.members
        first.initialize()
        (first.directory / "auto.cnf").unlink()  # so that each copy makes its own server_uuid
        for member in others:
            shutil.copytree(first.directory, member.directory)
        self.launch(*self.members)
        for member in self.members:
            member.run(
                "SET sql_log_bin = 0",
                "CREATE USER {} IDENTIFIED BY '{}'".format(*_ACCOUNT),
                f"GRANT ALL ON *.* TO {_ACCOUNT[0]}",
            )
        first.run("SET GLOBAL group_replication_bootstrap_group = ON")
        first.join()
        first.run("SET GLOBAL group_replication_bootstrap_group = OFF", "CREATE DATABASE crawl")
        for member in others:
            member.join()

    def launch(self, *members):
        for member in members:
            member.launch(self._group, self._seeds)
        for member in members:
            member.wait_until_up()

    @property
    def primary(self):
        return wait_until(lambda: next((m for m in self.members if m.process and m.role == "PRIMARY"), None))

    def close(self):
        for member in self.members:
            member.kill()
            shutil.rmtree(member.directory, ignore_errors=True)
