"""Tests of the studio. They form a package, so that their browser closes before other tests run."""
