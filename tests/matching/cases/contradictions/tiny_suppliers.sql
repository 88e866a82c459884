-- Right: payees 2 to 5 match, and 6 to 10 do not. Payee 1 may go either way.
CREATE TEMP TABLE s (id int PRIMARY KEY, name text);
INSERT INTO s VALUES (1,'Amazel Marketplace UK Ltd'),(2,'Joe''s Coffee Limited'),(3,'International Boiler Machines'),
 (4,'Müllberg Werkzeug GmbH'),(5,'Brightwell Bakery Ltd'),(6,'Acmora Holdings Ltd'),(7,'Kestrane Capital Fund II LP'),
 (8,'Harlowe Freight (North) Ltd'),(9,'Pennick Dental'),(10,'Orbis Stationers PLC');
CREATE TEMP TABLE p (id int PRIMARY KEY, name text);
INSERT INTO p VALUES (1,'AMZL MKTP UK*2K4'),(2,'SQ *JOES COFFEE 0423'),(3,'Intl Boiler Machines'),(4,'MUELLBERG WERKZEUG'),
 (5,'Brightwell Bakery Limited'),(6,'Acmora Logistics Ltd'),(7,'Kestrane Capital Fund III LP'),(8,'Harlowe Freight (South) Ltd'),
 (9,'Zephyr Dental'),(10,'Tumbleweed Taxis Ltd');
SELECT ARRAY(SELECT left_id || '-' || right_id FROM block_tables('p', 's', 1, min_score => 0.5) WHERE left_id <> '1' ORDER BY 1)
  = '{2-2,3-3,4-4,5-5}' AS ok;
