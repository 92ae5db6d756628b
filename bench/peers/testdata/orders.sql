-- So that the scenario writes to tables that already have data.
insert into orders (account_id, amount, total)
select id, n, n from accounts, generate_series(1, 1000) as n where name = 'basic';

insert into invoices (order_id, total) select id, total from orders;
