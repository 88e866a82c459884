-- Right: 1-2, 3-4 and 5-6 match. 7 and 8 are spouses, and 9 and 10 share only placeholders.
CREATE TEMP TABLE t (id int PRIMARY KEY, name text, email text, phone text, address text);
INSERT INTO t VALUES
 (1,'Robert Quillan','rquillan@example.com','555-201-3344','12 Oak Street, Denton'),
 (2,'Bob Quillan','rquillan@example.com','(555) 201 3344','12 Oak St, Denton'),
 (3,'Maria Vasterling','maria.v@example.org','555-877-1200','8 Hill Road, Marlow'),
 (4,'Maria Vasterlng','maria.v@example.org',NULL,NULL),
 (5,'Jon Abberley','jon@example.net','555-310-9981','301 Pine Avenue, Corby'),
 (6,'Jonathan Abberley','jabberley@example.com','5553109981','77 Canal Lane, Leeds'),
 (7,'Susan Tolliver','susan.t@example.com','555-644-7070','5 Mill Lane, Ripon'),
 (8,'David Tolliver','david.t@example.com','555-644-7070','5 Mill Lane, Ripon'),
 (9,'Priya Nandakar','test@test.com','000-000-0000','N/A'),
 (10,'Owen Fitchett','test@test.com','000-000-0000','N/A');
SELECT ARRAY(SELECT least(left_id::int, right_id::int) || '-' || greatest(left_id::int, right_id::int)
             FROM dedupe_table('t') WHERE score >= 0.5 ORDER BY 1) = '{1-2,3-4,5-6}'::text[] AS ok;
