\echo Use "ALTER EXTENSION pgentity UPDATE" to load this file. \quit
