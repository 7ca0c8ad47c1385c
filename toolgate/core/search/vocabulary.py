"""General knowledge of words, for search. Nothing here is about any one tool."""

STOP_WORDS = frozenset(
    """
    a about above after again also am an and any anyone anything are aren as at be because been
    before being between both but by can cannot could couldn d did didn do does doesn doing don
    during e each eg either etc even ever every for from further g had has hasn have haven having
    he hello her here hers hey hi him his how however i ie if in into is isn it its itself just
    kindly ll m may maybe me might mine more most much must my myself no nor not of on once only
    onto or other our ours own per please quite rather re really s same shall she should so some
    someone something such sure t than thank thanks that the their theirs them then there these
    they this those though through thus to too until upon us ve very via was wasn we were what
    whatever when where whether which while who whom whose why will with within without won would
    yes yet you your yours
    """.split()  # noqa: SIM905
)

# How people ask, rather than what for. These count, but for little.
FILLER = """
    able allow appreciate assist assistance available based best better capability certain come
    detailed different easy enable give go going good great help helpful hope idea include including
    information interested kind know let like looking lot make many need particular possible
    provide related regarding relevant several specific specifically support take tell thing tool
    try type use useful using various want way well wish wonder
    帮我 帮忙 我想 我要 想要 需要 可以 一下 一个 一些 这个 这些 我们 我的 请问 是否 如何 什么 进行
    使用 提供 包括 相关 工具 知道 了解 希望 能否 以及 还有 另外 然后
"""

_SHORT_FORMS = """
    addr address, app application, arg argument, auth authentication, calc calculate,
    cfg configuration, cmd command, config configuration, db database, del delete,
    dep dependency, dir directory, doc document, env environment, exec execute, fn function,
    func function, gh github, img image, info information, js javascript,
    k8s kubernetes, lib library, md markdown, mkdir create directory, mr merge request,
    msg message, num number, org organization, param parameter, pic picture, pkg package,
    pr pull request, py python, repo repository, rm remove, spec specification,
    stat statistics, tz timezone, txt text
"""
ABBREVIATIONS = {
    short + plural: full.split()
    for short, _, full in (entry.strip().partition(" ") for entry in _SHORT_FORMS.split(","))
    for plural in ("", "s")
}

# Words that can stand for each other, in groups. A word may be in several.
# First the verbs in which sibling tools differ.
ACTIONS = """
    get fetch retrieve read show view display see obtain inspect describe details;
    list enumerate show all browse;
    search find lookup look query locate discover seek grep;
    create add new make generate insert open;
    update edit modify change set patch alter replace revise adjust;
    delete remove erase drop destroy clear purge discard forget trash
"""

EQUIVALENTS = """
    write save store persist; send post publish notify; run execute invoke evaluate launch trigger;
    start begin launch; stop end halt cancel abort terminate kill close quit;
    move rename relocate transfer; copy duplicate clone; convert transform turn;
    check verify validate test; download fetch; upload attach; compare diff difference comparison;
    calculate compute calculator math arithmetic;
    analyze analyse analysis analytics assess examine evaluate;
    summarize summarise summary overview digest; translate translation translator;
    reply respond answer; select choose pick; navigate visit browse open goto; scrape crawl extract;
    monitor watch track; recommend suggest recommendation advice tip; merge combine join;
    restore recover resume; undo revert rollback; click tap press; buy purchase shop order;
    book reserve reservation; predict forecast prediction; draw paint sketch;
    remember memorize memory recall; delegate subagent; web internet online;
    website site webpage page url; url link; directory folder; document documentation manual;
    image picture photo photograph visual; screenshot capture snapshot; video movie film clip;
    audio sound voice speech; music song playlist; chart graph plot diagram visualize;
    spreadsheet excel sheet workbook xlsx csv; presentation slide powerpoint ppt pptx deck;
    email mail inbox; message chat; comment remark; note memo; issue ticket bug; task todo;
    command shell terminal; database sql; log history; user member people person account;
    customer client contact; tag label; configuration setting preference option;
    error failure exception; status state; permission access restriction;
    password secret credential; version release; package library dependency module;
    calendar schedule agenda; event meeting appointment; time clock; date day today; current now;
    latest recent newest; trending popular hot top; news headline; article blog post essay;
    paper publication; research academic scholarly scientific study; location place address;
    route direction; nearby near local; coordinate latitude longitude geocode; city town;
    elevation altitude height; travel trip vacation holiday journey tour;
    hotel accommodation lodging; flight airline plane; train rail railway; car vehicle automobile;
    restaurant dining; food meal dish; recipe cook; price cost quote; stock share equity ticker;
    finance financial; currency money; crypto cryptocurrency bitcoin; payment pay; invoice bill;
    discount coupon deal promotion; product item goods; company business firm;
    job career employment vacancy; resume cv; house home property apartment; law legal legislation;
    health medical medicine; exercise workout fitness; course class lesson tutorial;
    learn study education; game gaming; gift present; data dataset; statistics metric
"""

# People name the particular thing, and tools the general one: who asks for rain needs the weather.
TOPICS = """
    weather: rain snow temperature wind humidity storm sunny cloudy climate umbrella;
    finance stock market: invest investment investor dividend earnings portfolio bond fund etf
    trading;
    finance: bank budget loan mortgage tax debt interest saving revenue profit inflation economy;
    currency exchange: dollar euro yen yuan pound usd eur gbp jpy cny forex;
    crypto: blockchain ethereum btc eth nft coin wallet defi;
    shop product: buy purchase cheap affordable brand retailer cart sale;
    travel: flight hotel itinerary destination tourist sightseeing attraction airport visa abroad;
    place map: restaurant cafe museum park street neighborhood distance;
    route: drive walk commute transit bus subway traffic;
    food recipe: breakfast lunch dinner ingredient cuisine vegan vegetarian bake dessert;
    health: diet nutrition calorie symptom disease doctor drug patient clinical therapy;
    sport: football soccer basketball baseball tennis hockey cricket league tournament;
    game: chess puzzle player trivia quiz;
    music: album artist band singer lyrics guitar piano chord melody;
    video: youtube actor episode tv cinema; audio: podcast mp3 wav recording speak;
    image: png jpg jpeg gif svg logo icon illustration wallpaper; document file: pdf docx markdown;
    book: novel author literature fiction; news: politics election breaking journalism newspaper;
    research paper: journal citation thesis literature arxiv;
    learn course: student teacher school university exam homework;
    job: hire salary recruit interview employer internship;
    house: rent mortgage bedroom estate landlord;
    law: court attorney lawyer regulation statute contract;
    language translate: english chinese spanish french german japanese korean italian russian;
    calculate: sum multiply divide subtract equation formula percentage integral;
    code: python javascript typescript java rust programming developer debug compile;
    repository git: commit branch fork; database: table postgres postgresql mysql sqlite;
    kubernetes: pod cluster helm; container: docker; web search: google bing;
    marketing: seo advertise ad campaign; social: tweet twitter instagram facebook reddit follower;
    security: vulnerability malware cve phishing; calendar: meeting appointment reminder deadline;
    time date: timezone tomorrow yesterday hour; space: planet astronomy rocket satellite galaxy;
    file: disk; generate: draw paint sketch
"""
