"""Code on Django, SQLAlchemy, Starlette and requests-mock: a slip beside a sound rewrite."""

import sys

import pytest

from ouroboros.records import Verdict
from tests.interpreters import environment


@pytest.fixture
def check(judged, tmp_path):
    """`code` has a gap in the function `sound`, and then one in `slip`."""

    def run(packages, code, gaps, tests, files=()):
        python = environment(tmp_path / "venv", sys.executable, "pytest", *packages)
        before, after = ({**dict(files), "subject.py": code % each} for each in gaps)
        judgement = judged(
            before, after, tests, {"thorough": True}, python=python, crucible={"executions": 200}
        )
        found = {each.name: each for each in judgement.functions}
        sound, slip = found["subject.sound"], found["subject.slip"]
        assert sound.verdict is Verdict.PRESERVED, (sound.reason, judgement.discarded)
        assert slip.verdict is Verdict.DIVERGED, slip.reason
        assert slip.counterexample.test
        return slip.counterexample

    return run


def test_django(check):
    files = {
        "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = settings",
        "settings.py": """
            INSTALLED_APPS = ["library"]
            DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
            """,
        "library/__init__.py": "# An application.",
        "library/models.py": """
            from django.db import models

            class Loan(models.Model):
                reader = models.CharField(max_length=20)
                days = models.IntegerField()
            """,
    }
    code = """
        from library.models import Loan

        def sound(reader):
            return %s

        def slip(reader):
            return Loan.objects.filter(%s).count()
        """
    before = "len(Loan.objects.filter(reader=reader))", "reader=reader, days__gt=14"
    after = "Loan.objects.filter(reader=reader).count()", "days__gt=14"
    tests = """
        import pytest
        from library.models import Loan
        from subject import slip, sound

        @pytest.mark.django_db
        def test_loans():
            for reader, days in ("ada", 20), ("ada", 3), ("bo", 1):
                Loan.objects.create(reader=reader, days=days)
            assert (sound("ada"), slip("ada")) == (2, 1)
        """
    example = check(["django", "pytest-django"], code, (before, after), tests, files)
    assert "library_loan" in example.call


def test_sqlalchemy(check):
    code = """
        from sqlalchemy import select, update
        from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

        class Base(DeclarativeBase):
            pass

        class Parcel(Base):
            __tablename__ = "parcels"
            id: Mapped[int] = mapped_column(primary_key=True)
            depot: Mapped[str]
            state: Mapped[str]

        def sound(session, depot):
            return %s

        def slip(session, depot):
            session.execute(update(Parcel).where(%s).values(state="sent"))
        """
    before = (
        "[p.id for p in session.query(Parcel).filter_by(depot=depot).order_by(Parcel.id)]",
        "Parcel.depot == depot, Parcel.state == 'packed'",
    )
    after = (
        "[*session.scalars(select(Parcel.id).filter_by(depot=depot).order_by(Parcel.id))]",
        "Parcel.depot == depot",
    )
    tests = """
        import pytest
        from sqlalchemy import create_engine
        from sqlalchemy.orm import Session
        from subject import Base, Parcel, slip, sound

        @pytest.fixture
        def session():
            Base.metadata.create_all(engine := create_engine("sqlite://"))
            with Session(engine) as session:
                session.add(Parcel(depot="north", state="packed"))
                session.add(Parcel(depot="south", state="lost"))
                session.commit()
                yield session

        def test_listed(session):
            assert sound(session, "north") == [1]

        def test_sent(session):
            slip(session, "north")
            assert session.get(Parcel, 1).state == "sent"
        """
    assert "UPDATE parcels" in check(["sqlalchemy"], code, (before, after), tests).call


def test_starlette(check):
    code = """
        from starlette.applications import Starlette
        from starlette.responses import JSONResponse
        from starlette.routing import Route

        async def sound(name):
            return JSONResponse(%s)

        async def slip(request):
            return JSONResponse({"name": request.path_params["name"]}%s)

        async def greet(request):
            return await sound(request.path_params["name"])

        app = Starlette(routes=[Route("/a/{name}", greet), Route("/b/{name}", slip)])
        """
    before = '{"name": name}', ', headers={"cache-control": "no-store"}'
    after = "content=dict(name=name)", ""
    tests = """
        import asyncio

        from starlette.testclient import TestClient
        from subject import app, sound

        def test_status():
            assert asyncio.run(sound("ada")).status_code == 200

        def test_names():
            client = TestClient(app)
            assert client.get("/a/ada").json() == client.get("/b/ada").json() == {"name": "ada"}
        """
    assert "no-store" in check(["starlette", "httpx"], code, (before, after), tests).incumbent


def test_requests_mock(check):
    code = """
        import requests

        def sound(name):
            return requests.get(%s, timeout=5).json()

        def slip(name):
            return requests.get("http://shop.test/" + name%s).json()
        """
    before = '"http://shop.test/" + name', ", timeout=5"
    after = 'url="http://shop.test/" + name', ""
    tests = """
        from requests_mock import ANY
        from subject import slip, sound

        def test_price(requests_mock):
            requests_mock.get(ANY, json=3)
            assert sound("tea") == slip("tea") == 3
            assert requests_mock.last_request.url == "http://shop.test/tea"
        """
    assert "timeout" in check(["requests-mock"], code, (before, after), tests).aspect
