package draft

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"proofrig/internal/spec"
)

// A store is a backing service, and how to tell that an app uses it.
type store struct {
	kind spec.ServiceKind
	name string
	// clients matches its libraries, in a list of dependencies or in an import.
	clients string
	// prefixes match the starts of the variables that apps find it by. usual is set if the code names none.
	prefixes, usual string
}

func stores() []store {
	return []store{
		{spec.Postgres, "db", `"(pg|postgres|pg-promise)"|jackc/pgx|lib/pq|driver/postgres|\b(psycopg2?|asyncpg|pg8000)\b|provider = "postgresql"`,
			`DATABASE_|DB_|POSTGRES_|POSTGRESQL_|PG_?`, "DATABASE_URL"},
		{"mysql", "db", `"mysql2?"|"mariadb"|"trilogy"|go-sql-driver/mysql|driver/mysql|\b(pymysql|mysqlclient|aiomysql|mysql-connector)\b|provider = "mysql"`,
			`DATABASE_|DB_|MYSQL_`, "DATABASE_URL"},
		{spec.Redis, "redis", `"(redis|ioredis|bullmq|bull|sidekiq)"|go-redis|gomodule/redigo|(?m:^(import |from )?(redis|rq)\b)|\[redis\]`, `REDIS_`, "REDIS_URL"},
		{spec.NATS, "nats", `"nats"|nats-io/nats\.go|\bnats-py\b`, `NATS_`, "NATS_URL"},
		{spec.Mail, "mail", `"nodemailer"|"net/smtp"|\bsmtplib\b`, `SMTP_|MAIL_|EMAIL_`, "SMTP_URL"},
	}
}

// addStores adds the backing services that the code seems to use, and returns the variables that lead to them.
func (d *drafter) addStores(s *stack, apps []*service) (env []setting) {
	if s == nil {
		s = new(stack)
	}
	imports := regexp.MustCompile(`(?m)^.*(\bimport |require[( ]|provider = |^\t"net/smtp").*$`)
	evidence := s.dependencies
	for _, name := range d.sources {
		evidence += "\n" + strings.ReplaceAll(strings.Join(imports.FindAllString(d.code[name], -1), "\n"), "'", `"`)
	}
	hasDatabase := false
	for _, store := range stores() {
		isDatabase, name := store.name == "db", d.stores[store.kind]
		client := regexp.MustCompile(store.clients).FindString(evidence)
		if name == "" && client == "" || isDatabase && hasDatabase {
			continue
		}
		added := &service{name: name}
		if name == "" {
			added.name = d.freeName(store.name, apps)
			added.set("use", string(store.kind))
			d.stores[store.kind] = added.name
			d.guess("%s is %s, as the code uses %s", added.name, store.kind, strings.Trim(strings.TrimPrefix(client, "import "), `"`))
		}
		if hasDatabase = hasDatabase || isDatabase; isDatabase {
			d.migrations(added, s)
		}
		if len(added.settings) > 0 {
			d.services = append(d.services, added)
		}
		env = append(env, d.variables(store, added.name)...)
	}
	return env
}

// variables sets those that the code reads for a store.
func (d *drafter) variables(store store, name string) (env []setting) {
	reference := "services." + name
	if strings.Contains(name, "-") {
		reference = fmt.Sprintf("services[%q]", name)
	}
	attributes := map[string]string{"URL": "url", "URI": "url", "DSN": "url", "HOST": "host", "PORT": "port"}
	if store.name == "db" {
		attributes["USER"], attributes["USERNAME"], attributes["PASSWORD"], attributes["PASS"] = "user", "user", "password", "password"
		attributes["NAME"], attributes["DATABASE"], attributes["DB"] = "database", "database", "database"
	}
	pattern := regexp.MustCompile(`(?:env\.|["'])((?:` + store.prefixes + `)([A-Z]+))\b`)
	var names []string
	for _, file := range d.sources {
		for _, match := range pattern.FindAllStringSubmatch(d.code[file], -1) {
			if attribute := attributes[match[2]]; attribute != "" && !slices.Contains(names, match[1]) {
				names, env = append(names, match[1]), append(env, setting{match[1], "${{ " + reference + "." + attribute + " }}"})
			}
		}
	}
	if len(env) == 0 {
		d.guess("the app finds %s by %s", name, store.usual)
		return []setting{{store.usual, "${{ " + reference + ".url }}"}}
	}
	d.guess("the app finds %s by %s, which its code reads", name, strings.Join(names, ", "))
	return env
}

func (d *drafter) migrations(database *service, s *stack) {
	folder := d.migrationFolder()
	switch {
	case d.stack != nil && s.migrate != "":
		folder = ""
		database.set("migrate", command(s.migrate))
		d.guess("%s is migrated by `%s`", database.name, s.migrate)
	case folder != "":
		database.set("migrations", scalar(folder))
		d.guess("%s is migrated by the SQL files in %s; take that out if the app applies them itself", database.name, folder)
	default:
		d.guess("no migrations were found for %s", database.name)
	}
	d.seed(database, folder)
}

// seedFiles lists what look like seeds, less those that a Compose database runs anyway.
func (d *drafter) seedFiles() []string {
	return slices.DeleteFunc(d.matching(`^((db|database|sql)/)?seeds?(\.sql|/[^/]+\.(sql|csv))$`), func(name string) bool {
		return slices.Contains(d.compose.given, path.Join(d.Dir, name))
	})
}

// seed names a seed only where its tables will exist, and nothing else seems to load it.
func (d *drafter) seed(database *service, migrations string) {
	files := d.seedFiles()
	if len(files) == 0 {
		return
	}
	file := files[0]
	_, loader := d.search(regexp.QuoteMeta(path.Base(file)))
	switch migrated := database.has("migrate") || database.has("migrations"); {
	case migrations != "" && path.Dir(file) == migrations:
		d.guess("%s is applied with the migrations, as it lies among them", file)
	case migrated && len(files) == 1 && loader == "" && path.Ext(file) == ".sql" && d.read(file) != "":
		database.set("seed", scalar(file))
		d.guess("%s is seeded from %s, which makes that a proof file; take it out to start empty", database.name, file)
	default:
		d.suggestSeed(database.name, files)
	}
}

func (d *drafter) suggestSeed(database string, files []string) {
	d.guess("%s is not seeded from %s: name under its seed what the app does not load itself", database, some(files))
	d.advice = append(d.advice, fmt.Sprintf("To start with data, once the migrations have made its tables, add under %s:", database), "    seed: "+list(files))
}

// migrationFolder finds the folder of SQL files that is nearest the top and looks like migrations.
func (d *drafter) migrationFolder() string {
	// An init script runs anyway, and would fail the second time.
	files := slices.DeleteFunc(d.matching(`\.sql$`), func(name string) bool { return slices.Contains(d.compose.given, path.Join(d.Dir, name)) })
	for _, pattern := range []string{`(?i)(^|/)(migrations?|migrate|drizzle)/[^/]+$`, `(^|/)(db|database|sql|schema)/(\d[^/]*|schema\.sql)$`} {
		for _, name := range files {
			if base := path.Base(name); base == "migration.sql" || base == "up.sql" { // as Prisma and Diesel keep them
				name = path.Dir(name)
			}
			if matches(pattern, name) && !matches(`(^|/)(tests?|testdata|examples?|proof)/`, name) {
				return path.Dir(name)
			}
		}
	}
	return ""
}

// freeName makes a service's name of any text, and one that none has yet.
func (d *drafter) freeName(wanted string, others []*service) string {
	wanted = cmp.Or(find(`([a-zA-Z][\w-]{0,40})`, wanted), "web")
	for n, name := 2, wanted; ; n, name = n+1, fmt.Sprint(wanted, n) {
		taken := slices.ContainsFunc(slices.Concat(d.services, others), func(s *service) bool { return s.name == name })
		if !taken && !slices.Contains(d.imported, name) && !strings.EqualFold(name, "localhost") {
			return name
		}
	}
}
