package httpsource

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/MobilityData/gtfs-realtime-bindings/golang/gtfs"
)

var vehiclesInXML = Shape{Records: "body.v", Key: "id"}

var xmlCases = []parseCase{
	{"attributes and children", vehiclesInXML,
		`<?xml version="1.0"?><!-- c --><body xmlns:x="u"><v id="1" x:lat="1.50"><n>007</n><e/></v> <t/> <v><id>2</id><s l="en"> a &amp; <![CDATA[<b>]]></s></v></body>`,
		`1={"id":"1","lat":1.50,"n":"007","e":null} 2={"id":"2","s":{"l":"en","value":"a & <b>"}}`},
	{"a list of one", vehiclesInXML, `<body><v id="1"><route id="9"/></v></body>`, `1={"id":"1","route":{"id":"9"}}`},
	{"repeats become arrays", vehiclesInXML, `<body><v id="1" a="0"><a>1</a><b>2</b><a>3</a><b/></v></body>`, `1={"id":"1","a":[0,1,3],"b":[2,null]}`},
	{"through several parents", Shape{Records: "r.g.v", Key: "id"}, `<r><g><v id="a"/><v id="b"/></g><g/><g><v id="c"/></g></r>`, `a={"id":"a"} b={"id":"b"} c={"id":"c"}`},
	{"keyed by name", Shape{Format: XML, Records: "rates"}, `<rates><EUR>0.90</EUR></rates>`, `EUR=0.90`},
	{"its declared encoding", vehiclesInXML, "<?xml version='1.0' encoding='ISO-8859-1'?><body><v id='\xe9'/></body>", `é={"id":"é"}`},
	{"allow_empty", Shape{Records: "body.v", Key: "id", AllowEmpty: new(true)}, `<body><time>5</time></body>`, ``},

	{"another root", Shape{Records: "body.v", Key: "id", AllowEmpty: new(true)}, `<fault>busy</fault>`, "error: nothing at records path"},
	{"an error element", Shape{Records: "body.v", Key: "id", AllowEmpty: new(true)}, `<body><Error retry="true">busy</Error></body>`, `error: its "error" member`},
	{"no settings", Shape{}, `<fault><why>busy</why></fault>`, "error: is XML"},
	{"an entity of its own", vehiclesInXML, `<!DOCTYPE b [<!ENTITY e "x">]><body><v id="&e;"/></body>`, "error: entity"},
	{"two roots", vehiclesInXML, `<body><v id="1"/></body><body/>`, "error: not well-formed"},
	{"crossed tags", vehiclesInXML, "<body>\n<v></body></v>", "error: not well-formed XML on line 2"},
	{"too deep", vehiclesInXML, strings.Repeat("<a>", 65), "error: deeper than 64"},
	{"XHTML", vehiclesInXML, `<?xml version="1.0"?><html><body><v id="1"/></body></html>`, "error: HTML"},
}

func TestXML(t *testing.T) { checkParses(t, xmlCases) }

func TestEveryTruncationOfXMLFails(t *testing.T) {
	const whole = `<body><v id="a"/><v id="b"><n>1</n></v></body>`
	for end := range len(whole) {
		if reply, err := mustParser(t, vehiclesInXML).Parse([]byte(whole[:end])); err == nil {
			t.Errorf("%s gave %s", whole[:end], render(reply, nil))
		}
	}
}

var linesCases = []parseCase{
	{"lines", byID, "{\"id\": 1}\r\n\n{\"id\":2,\"n\":1.50}\n", `1={"id":1} 2={"id":2,"n":1.50}`},
	{"one line", byID, "{\"id\":1}\n", `1={"id":1}`},
	{"rows", Shape{Format: JSONL, Key: "0"}, "[\"a\",1]\n[\"b\",2]", `a=["a",1] b=["b",2]`},
	{"cut short", byID, "{\"id\":1}\n{\"id\":", "error: cut short"},
	{"a bad line", byID, "{\"id\":1}\n{id}\n", "error: not valid JSON on line 2"},
}

func TestJSONLines(t *testing.T) { checkParses(t, linesCases) }

func TestKeysOfSeveralFieldsAndSingleRecords(t *testing.T) {
	parts := Shape{KeyParts: []string{"a", "b"}}
	checkParses(t, []parseCase{
		{"parts", parts, "a;b\n1;x\n1;y\n2;\n", `1|x={"a":"1","b":"x"} 1|y={"a":"1","b":"y"} keyless=1 duplicates=0`},
		{"parts never run together", parts, `[{"a":"1|","b":2},{"a":1,"b":"|2"}]`, `1\||2={"a":"1|","b":2} 1|\|2={"a":1,"b":"|2"}`},
		{"a missing column", parts, "a;c\n1;x\n", `error: column "a" and "b"`},
		{"single", Shape{Single: true}, `{"p":{"lat":1}}`, `record={"p":{"lat":1}}`},
		{"single with a key", Shape{Single: true, Records: "r", Key: "id"}, `{"r":{"id":7}}`, `7={"id":7}`},
		{"a status is no single record", Shape{Single: true}, `{"code":429}`, "error: a status and no records"},
		{"an envelope is no record", byID, `{"id":"request","r":[{"id":1}]}`, "error: has a key"},
	})
}

var savedCSVCases = []parseCase{
	{"decimal commas", byID, "id;n\na;1,50\nb;1.234,5\nc;7\nd;n/a\n", `a={"id":"a","n":1.50} b={"id":"b","n":1234.5} c={"id":"c","n":7} d={"id":"d","n":"n/a"}`},
	{"thousands commas", byID, "id,n\na,\"1,234.50\"\nb,\"2,000\"\n", `a={"id":"a","n":1234.50} b={"id":"b","n":2000}`},
	{"as in Sweden", byID, "id;n;m\na;\u22121,5;1\u00a0200\n", `a={"id":"a","n":-1.5,"m":1200}`},
	{"commas in a list", byID, "id;n\na;1,5\nb;1,5,9\n", `a={"id":"a","n":"1,5"} b={"id":"b","n":"1,5,9"}`},
	{"a comma in a name", byID, "id;n, EUR\na;1,5\n", `a={"id":"a","n, EUR":1.5}`},
	{"a key is never a number", byID, "id;n\n1,5;1\n", `1,5={"id":"1,5","n":1}`},
	{"decimal: comma", Shape{Key: "id", Decimal: Comma}, "id;n;m\na;1,234;1.234\n", `a={"id":"a","n":1.234,"m":1234}`},
	{"decimal: point", Shape{Key: "id", Decimal: Point}, "id;n;m\na;1,234;1,5\n", `a={"id":"a","n":1234,"m":"1,5"}`},
	{"an unnamed first column", Shape{Key: "0"}, ",n\na,0\nb,2\n", `a={"0":"a","n":0} b={"0":"b","n":2}`},
	{"a total", byID, "id;n\na;1,5\nb;2\nTotal;3,5\n", `a={"id":"a","n":1.5} b={"id":"b","n":2}`},
	{"subtotals", byID, "id,n\na,1\nSubtotal,1\nb,2\nSubtotal,2\nGrand Total,3\n", `a={"id":"a","n":1} b={"id":"b","n":2}`},
	{"a total without a label", byID, "id,n\na,1\nb,2\n,3\n", `a={"id":"a","n":1} b={"id":"b","n":2}`},
	{"a company called Total", byID, "id,n\na,1\nb,2\nc,3\nTotal,4\n", `a={"id":"a","n":1} b={"id":"b","n":2} c={"id":"c","n":3} Total={"id":"Total","n":4}`},
}

func TestCSVAsItIsSaved(t *testing.T) { checkParses(t, savedCSVCases) }

func TestAColumnInDoubtStaysTextAndNamesTheSetting(t *testing.T) {
	reply, err := mustParser(t, byID).Parse([]byte("id;n\na;5\nb;1,234\n"))
	expect(t, render(reply, err), `a={"id":"a","n":5} b={"id":"b","n":"1,234"}`)
	expect(t, render(nil, reply.Doubt), `error: from line 3, the numbers in column "n" may have decimals or thousands; set decimal`)
}

func TestTheCharsetOfContentType(t *testing.T) {
	for contentType, want := range map[string]string{
		"text/csv; charset=ISO-8859-1": `é={"n":1}`,
		"text/csv; charset=utf-8":      "error: not UTF-8",
		"text/csv; charset=unheard-of": "error: not UTF-8",
	} {
		url := serve(t, replying(http.StatusOK, "{\"\xe9\":{\"n\":1}}", "Content-Type", contentType))
		expect(t, render(open(t, url).Fetch(t.Context(), "")), want)
	}
}

const siri = `<Siri><ServiceDelivery><ResponseTimestamp>2027-01-15T08:00:00Z</ResponseTimestamp><VehicleMonitoringDelivery>%s</VehicleMonitoringDelivery></ServiceDelivery></Siri>`

var standardCases = []parseCase{
	{"GeoJSON", Shape{}, `{"type":"FeatureCollection","features":[{"id":"a"}]}`, `a={"id":"a"}`},
	{"ArcGIS", Shape{}, `{"fields":[{"name":"FID","type":"esriFieldTypeOID"}],"features":[{"attributes":{"FID":1}}]}`, `1={"attributes":{"FID":1}}`},
	{"ArcGIS in metres", Shape{Key: "attributes.n"}, `{"spatialReference":{"wkid":102100},"features":[{"attributes":{"n":1},"geometry":{"x":5,"y":6}}]}`,
		`1={"attributes":{"n":1},"geometry":{"x":5,"y":6,"spatialReference":{"wkid":102100}}}`},
	{"JSON:API", Shape{}, `{"data":{"id":"a","type":"t","attributes":{}},"included":[{"id":"b"}]}`, `a={"id":"a","type":"t","attributes":{}}`},
	{"GBFS", Shape{}, `{"last_updated":"2027-01-15T08:00:00Z","ttl":60,"data":{"stations":[{"station_id":"s"}]}}`, `s={"station_id":"s"}`},
	{"GBFS discovery", Shape{}, `{"last_updated":1,"ttl":0,"data":{"en":{"feeds":[]}}}`, "error: gateway probe finds them"},
	{"SIRI-VM", Shape{}, fmt.Sprintf(siri, `<VehicleActivity><MonitoredVehicleJourney><VehicleRef>v</VehicleRef></MonitoredVehicleJourney></VehicleActivity>`),
		`v={"MonitoredVehicleJourney":{"VehicleRef":"v"}}`},
	{"SIRI-VM that failed", Shape{AllowEmpty: new(true)}, fmt.Sprintf(siri, `<Status>false</Status>`), "error: reports an error"},
	{"GTFS-Realtime as JSON", Shape{}, `{"Header":{"GtfsRealtimeVersion":"2.0","Timestamp":"1800000000"},"Entities":[{"Id":1,"TripUpdate":{"Trip":{}}},` +
		`{"Id":2,"Vehicle":{"Vehicle":{"Id":7},"Position":{"Latitude":"1.5","Longitude":2},"Trip":{"scheduleRelationship":"NEW"},"current_status":1,"odd":[]}}]}`,
		`7={"vehicle_id":"7","lat":1.5,"lon":2,"schedule_relationship":"NEW","current_status":"STOPPED_AT"}`},
	{"GTFS-Realtime as plain JSON", Shape{Records: "entity", Key: "id"}, `{"entity":[{"id":"e","vehicle":{"x":1}}]}`, `e={"id":"e","vehicle":{"x":1}}`},
}

func TestAStandardNeedsNoSettings(t *testing.T) { checkParses(t, standardCases) }

func TestTheSourcesOwnTime(t *testing.T) {
	for body, shape := range map[string]Shape{
		`{"last_updated":1800000000,"ttl":0,"data":{"bikes":[{"bike_id":1}]}}`:               {Records: "data.bikes", Key: "bike_id"},
		`{"header":{"gtfs_realtime_version":"2.0","timestamp":1800000000},"entity":[]}`:      {},
		`{"header":{"gtfs_realtime_version":"2.0","timestamp":{"low":1800000000,"high":0}}}`: {},
		`{"header":{"gtfs_realtime_version":"2.0","timestamp":"2027-01-15T08:00:00Z"}}`:      {},
		fmt.Sprintf(siri, ""):                         {AllowEmpty: new(true)},
		`{"r":[{"id":1}],"at":1800000000000}`:         {Records: "r", Key: "id", Time: "at"},
		`{"r":[{"id":1}],"at":"2027-01-15 08:00:00"}`: {Records: "r", Key: "id", Time: "at"},
	} {
		if reply, err := mustParser(t, shape).Parse([]byte(body)); err != nil || !reply.Time.Equal(time.Unix(1_800_000_000, 0)) {
			t.Errorf("%s: got %+v, %v", body, reply, err)
		}
	}
	expect(t, render(mustParser(t, Shape{Time: "at"}).Parse([]byte(`{"a":{"at":1}}`))), `error: no Unix or ISO 8601 time at "at"`)
}

func TestTheTripStatusNew(t *testing.T) {
	bus := vehicle("1", 0, 0)
	bus.Vehicle.Trip = &gtfs.TripDescriptor{ScheduleRelationship: gtfs.TripDescriptor_ScheduleRelationship(8).Enum()}
	expect(t, render(mustParser(t, Shape{}).Parse([]byte(dataset(bus)))), `1={"vehicle_id":"1","schedule_relationship":"NEW"}`)
}
