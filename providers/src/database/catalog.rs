//! What a database holds, asked of each engine's own catalogue.

use serde_json::Value;
use tabherd_config::{ErrorCode, ToolError};

use super::{Access, Database, Engine, Rows};

const PREVIEWED_ROWS: usize = 20;

struct Queries {
    ping: &'static str,
    /// Gives a name and a kind for each table.
    tables: &'static str,
    /// Takes a name as people write it. Gives it quoted, and then the parameters of `parts`.
    find: &'static str,
    /// Gives a kind, a name and a definition for each column, key and index.
    parts: &'static str,
}

const SQLITE: Queries = Queries {
    ping: "select count(*) from sqlite_schema",
    tables: "select name, type as kind from pragma_table_list
        where type <> 'shadow' and name not like 'sqlite\\_%' escape '\\' order by name",
    find: "select format('\"%w\"', name), name from pragma_table_list
        where ?1 collate nocase in (name, 'main.' || name, format('\"%w\"', name)) limit 1",
    parts: "select 'column' as kind, name,
            trim(type || iif(\"notnull\", ' not null', '') || coalesce(' default ' || dflt_value, '')
                || iif(hidden > 1, ' generated', '')) as definition
            from pragma_table_xinfo(?1) where hidden <> 1
        union all select 'primary key', '', '(' || group_concat(name, ', ' order by pk) || ')'
            from pragma_table_info(?1) where pk having count(*)
        union all select iif(\"unique\", 'unique index', 'index'), list.name,
            (select '(' || group_concat(coalesce(name, 'an expression'), ', ' order by seqno) || ')'
                from pragma_index_info(list.name)) || iif(partial, ' partial', '')
            from pragma_index_list(?1) list where origin <> 'pk'
        union all select 'foreign key', '', '(' || group_concat(\"from\", ', ' order by seq) || ') references '
                || \"table\" || coalesce(' (' || group_concat(\"to\", ', ' order by seq) || ')', '')
            from pragma_foreign_key_list(?1) group by id",
};

const POSTGRES: Queries = Queries {
    ping: "select 1",
    tables: "select c.oid::regclass::text as name,
            case relkind when 'v' then 'view' when 'm' then 'materialized view' else 'table' end as kind
        from pg_class c join pg_namespace n on n.oid = relnamespace
        where relkind in ('r', 'p', 'v', 'm', 'f') and not relispartition
            and nspname !~ '^pg_' and nspname <> 'information_schema' and has_schema_privilege(n.oid, 'usage')
        order by not pg_table_is_visible(c.oid), nspname, relname",
    find: "select c.oid::regclass::text, c.oid from pg_class c join pg_namespace n on n.oid = relnamespace
        where relkind in ('r', 'p', 'v', 'm', 'f') and ($1::text = c.oid::regclass::text
            or lower($1) in (lower(relname::text), lower(nspname || '.' || relname)))
        order by $1 in (c.oid::regclass::text, nspname || '.' || relname) desc,
            pg_table_is_visible(c.oid) desc, $1 = relname::text desc, nspname limit 1",
    parts: "select kind, name, definition from (
            select 1 as part, attnum as place, 'column' as kind, attname as name,
                concat_ws(' ', format_type(atttypid, atttypmod), case when attnotnull then 'not null' end,
                    case attgenerated when '' then 'default ' else 'generated as ' end || pg_get_expr(adbin, adrelid),
                    case when attidentity <> '' then 'identity' end,
                    (select '(' || string_agg(quote_literal(enumlabel), ', ' order by enumsortorder) || ')'
                        from pg_enum where enumtypid = atttypid),
                    '-- ' || col_description(attrelid, attnum)) as definition
                from pg_attribute left join pg_attrdef on adrelid = attrelid and adnum = attnum
                where attrelid = $1::oid and attnum > 0 and not attisdropped
            union all select 2, 0, case contype when 'p' then 'primary key' when 'f' then 'foreign key'
                    when 'u' then 'unique index' else 'constraint' end, conname,
                regexp_replace(pg_get_constraintdef(oid, true), '^(PRIMARY KEY|FOREIGN KEY|UNIQUE) ', '')
                from pg_constraint where conrelid = $1 and contype <> 'n'
            union all select 3, 0, case when indisunique then 'unique index' else 'index' end, relname,
                substring(pg_get_indexdef(indexrelid) from ' USING (.*)')
                from pg_index join pg_class c on c.oid = indexrelid
                where indrelid = $1 and indexrelid not in (select conindid from pg_constraint where conrelid = $1
                    and contype <> 'f')
        ) parts order by part, place, name",
};

const MYSQL: Queries = Queries {
    ping: "select 1",
    tables: "select if(database() is null, concat(table_schema, '.', table_name), table_name) as name,
            if(table_type = 'VIEW', 'view', 'table') as kind
        from information_schema.tables
        where table_schema = database() or database() is null
            and table_schema not in ('information_schema', 'mysql', 'performance_schema', 'sys')
        order by 1",
    find: "select concat('`', replace(table_schema, '`', '``'), '`.`', replace(table_name, '`', '``'), '`'),
            table_schema, table_name
        from information_schema.tables
        where table_schema = database() and lower(table_name) = lower(?)
            or lower(concat(table_schema, '.', table_name)) = lower(?)
        order by cast(? as binary) in (cast(table_name as binary), cast(concat(table_schema, '.', table_name) as binary))
            desc limit 1",
    parts: "select kind, name, definition from (
            select 1 as part, ordinal_position as place, 'column' as kind, convert(column_name using utf8mb4) as name,
                concat_ws(' ', convert(column_type using utf8mb4), if(is_nullable = 'NO', 'not null', null),
                    concat('default ', case
                        when version() like '%MariaDB%' then nullif(convert(column_default using utf8mb4), 'NULL')
                        when column_default is null or numeric_precision is not null or extra like '%GENERATED%'
                            then convert(column_default using utf8mb4)
                        else quote(convert(column_default using utf8mb4)) end),
                    nullif(convert(extra using utf8mb4), ''),
                    concat('-- ', nullif(convert(column_comment using utf8mb4), ''))) as definition
                from information_schema.columns where table_schema = ? and table_name = ?
            union all select 2, 0,
                if(index_name = 'PRIMARY', 'primary key', if(max(non_unique), 'index', 'unique index')),
                convert(index_name using utf8mb4),
                convert(concat('(', group_concat(column_name order by seq_in_index separator ', '), ')') using utf8mb4)
                from information_schema.statistics where table_schema = ? and table_name = ? group by index_name
            union all select 3, 0, 'foreign key', convert(constraint_name using utf8mb4),
                concat('(', convert(group_concat(column_name order by ordinal_position separator ', ') using utf8mb4),
                    ') references ', convert(max(referenced_table_name) using utf8mb4), ' (',
                    convert(group_concat(referenced_column_name order by ordinal_position separator ', ')
                        using utf8mb4), ')')
                from information_schema.key_column_usage
                where table_schema = ? and table_name = ? and referenced_table_name is not null
                group by constraint_name
        ) parts order by part, place, name",
};

/// A table or view that the database has confirmed.
pub struct Table {
    /// As the database itself quotes it, so it is safe in a statement.
    pub quoted: String,
    keys: Vec<Value>,
}

impl Database {
    pub async fn tables(&self) -> Result<Rows, ToolError> {
        self.look_up(self.queries().tables, &[]).await
    }

    pub async fn table(&self, name: &str) -> Result<Table, ToolError> {
        let find =
            async |name: &str| self.look_up(self.queries().find, &[name.replace('\0', " ").into()]).await;
        let (mut found, bare) = (find(name).await?, unquoted(name));
        if found.rows.is_empty() && bare != name {
            found = find(&bare).await?;
        }
        let mut texts = found.rows.into_iter().flatten().map(|cell| cell.text);
        let quoted = texts.next().ok_or_else(|| {
            let name = self.scrubber.excerpt(name, 200);
            ErrorCode::NotFound.because(format!("There is no table `{name}`. database_describe lists them."))
        })?;
        Ok(Table { quoted, keys: texts.map(Value::from).collect() })
    }

    pub async fn describe(&self, table: &Table) -> Result<Rows, ToolError> {
        self.look_up(self.queries().parts, &table.keys).await
    }

    pub async fn preview(&self, table: &Table) -> Result<Rows, ToolError> {
        let sql = format!("select * from {} limit {}", table.quoted, PREVIEWED_ROWS + 1);
        let mut rows = self.run(&sql, &[], Access::Read).await?;
        if rows.rows.len() > PREVIEWED_ROWS {
            rows.rows.truncate(PREVIEWED_ROWS);
            rows.cut = Some(super::Cut::Full);
        }
        Ok(rows)
    }

    pub(super) async fn ping(&self) -> Result<(), ToolError> {
        self.look_up(self.queries().ping, &[]).await.map(drop)
    }

    async fn look_up(&self, sql: &str, params: &[Value]) -> Result<Rows, ToolError> {
        // MySQL cannot name a parameter twice.
        let count =
            if self.address.engine() == Engine::MySql { sql.matches('?').count() } else { params.len() };
        let params: Vec<Value> = params.iter().cycle().take(count).cloned().collect();
        Ok(self.run(sql, &params, Access::Read).await?)
    }

    fn queries(&self) -> &'static Queries {
        match self.address.engine() {
            Engine::Sqlite => &SQLITE,
            Engine::Postgres => &POSTGRES,
            Engine::MySql => &MYSQL,
        }
    }
}

/// A name without the quotes of any engine, in which replies give it and models write it.
fn unquoted(name: &str) -> String {
    let (mut bare, mut closing, mut rest) = (String::new(), None, name.trim().chars().peekable());
    while let Some(c) = rest.next() {
        match (closing, c) {
            (None, '"' | '`' | '\'') => closing = Some(c),
            (None, '[') => closing = Some(']'),
            (Some(end), _) if c == end && rest.next_if_eq(&end).is_none() => closing = None,
            _ => bare.push(c),
        }
    }
    bare
}
